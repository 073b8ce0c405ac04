"""besom.optuna.BesomSampler, in Optuna itself. tests/e2e/test_library.py runs this."""

import itertools
import math
import pickle
import statistics

import besom
import numpy as np
import optuna
import pytest
from besom import _study
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

optuna.logging.set_verbosity(optuna.logging.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def new_study(search="tpe", seed=1, **options):
    return optuna.create_study(sampler=besom.optuna.BesomSampler(search, seed=seed), **options)


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def late_quartile(study, count=100):
    """Not the median, since a search goes on exploring. By chance it is about 8."""
    return statistics.quantiles(trial.value for trial in study.trials[-count:])[0]


def tree(trial):
    loss = (math.log10(trial.suggest_float("lr", 1e-6, 1, log=True)) + 4) ** 2
    if trial.suggest_categorical("model", ["linear", "net", "forest"]) == "net":
        layers = trial.suggest_int("layers", 1, 3)
        widths = [trial.suggest_int(f"width {i}", 4, 512, log=True) for i in range(layers)]
        return loss + abs(layers - 2) + sum((math.log2(width) - 7) ** 2 for width in widths) / 4
    if trial.params["model"] == "forest":
        return loss + 4 + trial.suggest_float("share", 0, 1)
    return loss + 5


@pytest.fixture
def searches(monkeypatch):
    """The experiment of each searcher that is made."""
    texts, real = [], _study.Search
    monkeypatch.setattr(_study, "Search", lambda text: texts.append(text) or real(text))
    return texts


@pytest.mark.parametrize(("search", "objective", "count"), [("auto", bowl, 20), ("tpe", tree, 80)])
def test_it_does_far_better_than_chance(search, objective, count):
    def best(sampler):
        study = optuna.create_study(sampler=sampler)
        study.optimize(objective, count)
        return study.best_value

    ours = [best(besom.optuna.BesomSampler(search, seed=seed)) for seed in range(5)]
    chance = [best(optuna.samplers.RandomSampler(seed)) for seed in range(5)]
    assert statistics.median(ours) < statistics.median(chance) / 4


@pytest.mark.parametrize("search", ["gp", "tpe", "cmaes", "sobol", "random"])
def test_every_distribution_gives_its_own_values(search, searches):
    def objective(trial):
        trial.suggest_float("step", 0.1, 0.7, step=0.2)
        trial.suggest_int("stride", -10, 10, step=5)
        trial.suggest_int("bit", 0, 1)
        trial.suggest_int("log", 1, 3, log=True)
        trial.suggest_categorical("trial", [None, True, "", "a,b", 2.5])
        trial.suggest_categorical("sizes", [64, 16, 32.5])
        trial.suggest_categorical("one", ["only"])
        assert 1e-300 <= trial.suggest_float("vast", 1e-300, 1e300, log=True) <= 1e300
        assert abs(trial.suggest_float("wide", -1.7e308, 1.7e308)) <= 1.7e308
        assert 1 <= trial.suggest_float("thin", 1, 1 + 1e-15) <= 1 + 1e-15
        assert 0 <= trial.suggest_int("seed", 0, 2**52) <= 2**52
        assert 1 <= trial.suggest_int("count", 1, 10**12, log=True) <= 10**12
        return trial.number * 7 % 5

    study = new_study(search)
    study.optimize(objective, 12 if search == "gp" else 60)
    assert len(searches) == 2  # before the first trial, and after it
    if search in ("sobol", "random"):
        seen = {name: {repr(t.params[name]) for t in study.trials} for name in study.best_params}
        assert {round(float(step), 9) for step in seen["step"]} == {0.1, 0.3, 0.5, 0.7}
        assert seen["stride"] == {"-10", "-5", "0", "5", "10"}
        assert (seen["bit"], seen["log"]) == ({"0", "1"}, {"1", "2", "3"})
        assert seen["trial"] == {"None", "True", "''", "'a,b'", "2.5"}
        assert seen["sizes"] == {"64", "16", "32.5"}


def test_conditions_are_learnt_so_that_no_point_is_tried_twice():
    def objective(trial):
        if trial.suggest_categorical("model", ["plain", "deep"]) == "deep":
            for layer in range(trial.suggest_int("layers", 1, 2)):
                trial.suggest_int(f"width{layer}", 1, 4)
        return 1

    study = new_study("random")
    study.optimize(objective, 26)  # and it goes on when there are no more
    assert len({tuple(trial.params.items()) for trial in study.trials}) == 1 + 4 + 16


def test_a_long_chain_of_conditions():
    def objective(trial):
        depth = 0
        while depth < 300 and trial.suggest_categorical(f"deeper{depth}", [False, True]):
            depth += 1
        return -depth

    study = new_study()
    for depth in (300, *range(0, 300, 3)):
        study.enqueue_trial({f"deeper{i}": i < depth for i in range(300)})
    study.optimize(objective, 104)
    assert len(study.get_trials(states=[TrialState.COMPLETE])) == 104


def on_a_threshold(trial):
    x = trial.suggest_float("x", -5, 5)
    return (x - 1) ** 2 + (trial.suggest_float("y", -5, 5) ** 2 if x > 0 else 30)


def moving(trial):
    x = trial.suggest_float("x", -5, 5)
    return (x - 1) ** 2 + (trial.suggest_int("y", round(x), round(x) + 40) - 30) ** 2 / 9


@pytest.mark.parametrize("objective", [bowl, tree, on_a_threshold, moving])
def test_a_long_study_is_neither_read_again_nor_replayed(objective, searches, monkeypatch):
    study = new_study()
    study.optimize(objective, 150)
    assert late_quartile(study) < 3
    assert len(searches) < 15
    searches.clear()
    monkeypatch.setattr(optuna.Study, "get_trials", lambda *_, **__: pytest.fail("read again"))
    study.optimize(objective, 30)
    assert not searches


def test_ranges_may_change_and_parameters_come_and_go():
    def narrower(trial):
        x = trial.suggest_float("x", 0.5, 9)
        return (x - 1) ** 2 + (trial.suggest_float("z", -5, 5) - 3) ** 2

    study = new_study()
    study.optimize(bowl, 20)
    study.optimize(narrower, 100)
    assert all(0.5 <= trial.params["x"] <= 9 for trial in study.trials[20:])
    assert late_quartile(study) < 3


def test_each_objective_has_its_direction():
    def objective(trial):
        x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)
        return x - y**2, x + y**2

    study = new_study(directions=["maximize", "minimize"])
    study.optimize(objective, 150)
    assert statistics.median(abs(trial.params["y"]) for trial in study.trials[100:]) < 0.7
    assert statistics.pstdev(trial.params["x"] for trial in study.trials[100:]) > 1.5


@pytest.mark.parametrize("how", ["raise", "nan", "prune", "prune when flattered", "constraint"])
@pytest.mark.filterwarnings("ignore:The value nan")
def test_it_keeps_away_from_trials_that_do_not_end_well(how):
    def objective(trial):
        x = trial.suggest_float("x", -5, 5)
        if x > 0:
            return -bowl(trial)
        if how == "constraint":
            trial.set_constraint("x", 1)
            return 100
        if how == "nan":
            return math.nan
        if how == "prune when flattered":
            trial.report(100, 0)
        raise ValueError if how == "raise" else optuna.TrialPruned

    study = new_study(direction="maximize")
    study.enqueue_trial({"x": 2})
    study.optimize(objective, 200, catch=ValueError)
    assert sum(trial.params["x"] <= 0 for trial in study.trials[50:]) < 50  # by chance, 75


def test_under_hyperband():
    def objective(trial):
        for step in range(1, 10):
            trial.report(bowl(trial) + 9 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    study = new_study(study_name="s", pruner=optuna.pruners.HyperbandPruner(1, 9))
    study.optimize(objective, 30)
    study.enqueue_trial({"x": 4, "y": 4})
    study.optimize(objective, 50)
    assert study.get_trials(states=[TrialState.PRUNED])
    assert study.best_value < 0.2


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_added_and_enqueued_trials_teach():
    study = new_study()
    ranges = dict.fromkeys("xy", FloatDistribution(-5, 5))
    for x, y in itertools.product(np.linspace(-5, 5, 6), repeat=2):
        point, loss = {"x": x, "y": y}, (x - 1) ** 2 + (y + 2) ** 2
        study.add_trial(create_trial(params=point, distributions=ranges, value=loss))
    for point in ({"x": 4}, {"x": 70, "y": 0}, {"x": 1, "y": -2}):
        study.enqueue_trial(point)
    study.optimize(bowl, 11)
    assert [trial.params["x"] for trial in study.trials[36:39]] == [4, 70, 1]
    assert late_quartile(study, 8) < 3


def test_a_sampler_around_it_may_fix_a_parameter(searches):
    study = new_study()
    study.optimize(bowl, 10)
    study.sampler = optuna.samplers.PartialFixedSampler({"y": -2}, study.sampler)
    study.optimize(bowl, 60)
    assert late_quartile(study, 50) < 0.5 and len(searches) == 3


def test_samplers_share_a_study_through_its_storage(tmp_path):
    def open_study():
        log = optuna.storages.journal.JournalFileBackend(str(tmp_path / "log"))
        storage = optuna.storages.JournalStorage(log)
        return new_study("gp", study_name="s", storage=storage, load_if_exists=True)

    studies = [open_study(), open_study()]
    for _ in range(8):
        running = [(study, trial := study.ask(), bowl(trial)) for study in studies]
        for study, trial, loss in running:
            study.tell(trial, loss)
    assert len({trial.value for trial in studies[0].trials}) == 16
    loaded = open_study()
    loaded.optimize(bowl, 4)  # too few to learn anything from
    assert min(trial.value for trial in loaded.trials[-4:]) < 0.5


def test_threads():
    study = new_study()
    study.optimize(tree, 200, n_jobs=4)
    assert len({tuple(trial.params.items()) for trial in study.trials}) == 200


def test_outstanding_trials_may_end_in_any_order(searches):
    study = new_study()
    for _ in range(25):
        running = [(trial := study.ask(), tree(trial)) for _ in range(6)]
        for trial, loss in reversed(running):
            study.tell(trial, loss)
    assert late_quartile(study) < 3 and len(searches) < 15


def test_a_seed_repeats_and_a_sampler_can_be_pickled_or_used_again():
    sampler = besom.optuna.BesomSampler("tpe", seed=1)
    studies = [optuna.create_study(sampler=sampler, study_name="same") for _ in range(2)]
    for study in studies:
        study.optimize(tree, 20)
    studies = [pickle.loads(pickle.dumps(study)) for study in studies]
    for study in studies:
        study.optimize(tree, 5)
    first, second = ([trial.params for trial in study.trials] for study in studies)
    assert first == second


def test_with_no_seed_copies_and_later_studies_differ():
    sampler = besom.optuna.BesomSampler()
    samplers = [sampler, sampler, pickle.loads(pickle.dumps(sampler))]
    studies = [optuna.create_study(sampler=each) for each in samplers]
    assert len({study.ask().suggest_float("x", 0, 1) for study in studies}) == 3


def test_beside_numpy_and_with_its_numbers():
    searcher = besom.Searcher({"x": "-5.0..5.0", "n": np.arange(3)}, search="gp", seed=np.int64(1))
    losses = []
    for trial in itertools.islice(searcher, 20):
        loss = np.linalg.cholesky(np.eye(40) * (1 + trial.params["x"] ** 2))[0, 0]
        searcher.tell(np.int64(trial.number), np.float32(loss))
        losses.append(loss)
    assert min(losses) < 1.005


@pytest.mark.parametrize("options", [{"search": "tep"}, {"search": "grid"}, {"seed": -1}])
def test_mistakes_show_at_once(options):
    with pytest.raises(besom.Error):
        besom.optuna.BesomSampler(**options)
