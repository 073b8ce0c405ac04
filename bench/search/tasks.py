"""Two fixed lists of tasks. Tune searchers on the development list alone."""

from bench.search.problems import bbob, lcbench, table, xgboost

REPORTED = [
    table("hpobench_car"),
    table("hpobench_phoneme"),
    table("hpobench_vehicle"),
    table("hpolib_protein_structure"),
    table("nasbench201_cifar100"),
    lcbench(126025),
    lcbench(167104),
    lcbench(167185),
    xgboost(12),
    xgboost(151),
    xgboost(1067),
    # One of each of BBOB's five groups.
    bbob(3, dimensions=3),
    bbob(8, dimensions=5),
    bbob(14, dimensions=10),
    bbob(17, dimensions=5),
    bbob(21, dimensions=2),
    # Two objectives.
    lcbench(126029, objectives=2),
    lcbench(167168, objectives=2),
    xgboost(14, objectives=2),
    bbob(1, 8, dimensions=5),
]
DEVELOPMENT = [
    table("hpobench_australian"),
    table("hpobench_kc1"),
    table("hpolib_slice_localization"),
    lcbench(126026),
    lcbench(167152),
    lcbench(167190),
    xgboost(16),
    xgboost(1049),
    xgboost(1461),
    bbob(2, dimensions=5, instance=2),
    bbob(7, dimensions=3, instance=2),
    bbob(13, dimensions=10, instance=2),
    bbob(15, dimensions=5, instance=2),
    bbob(22, dimensions=3, instance=2),
    # Two objectives.
    lcbench(167161, objectives=2),
    xgboost(22, objectives=2),
    bbob(6, 14, dimensions=3, instance=2),
]
LISTS = {"reported": REPORTED, "development": DEVELOPMENT}
