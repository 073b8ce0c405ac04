"""The shipped rules for RLlib, against RLlib itself, and the example that uses them."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from support import column, require, sh, wait_until

ROOT = Path(__file__).parents[2]
RLLIB_BIN = ROOT / ".venv/rllib/bin"
ALGORITHMS = sorted({path.stem for path in ROOT.glob("rules/rllib/*.yaml")} - {"common"})
RAY_PATIENCE_S = 600
PLANS_PER_ALGORITHM = 10
SAMPLES_PER_PLAN = 5

CHOICES = {
    "num_cpus_for_main_process": "0.5,1,3",
    "num_env_runners": "0,1,2,7",
    "num_cpus_per_env_runner": "0,0.25,1,2",
    "num_gpus_per_env_runner": "0,0.1,0.5,1",
    "evaluation_num_env_runners": "0,1,3",
    "evaluation_num_cpus_per_env_runner": "0.5,3",
    "evaluation_num_gpus_per_env_runner": "0,0.2",
    "num_offline_eval_runners": "0,1,2",
    "num_cpus_per_offline_eval_runner": "0.5,1,4",
    "num_gpus_per_offline_eval_runner": "0,0.25,1",
    "num_learners": "0,1,4",
    "num_cpus_per_learner": "auto,0,2,4",
    "num_gpus_per_learner": "0,0.5,1",
    "num_aggregator_actors_per_learner": "0,1,2",
    "enable_rl_module_and_learner": "True,False",
    "num_gpus": "0,0.5,2",
    "_fake_gpus": "True,False",
}

# Starts no Ray. Validation is off, since it wants data sets and buffers, and changes no request.
ASK_RLLIB = """
import importlib, json
from ray.rllib.algorithms.registry import ALGORITHMS

def request(name, config):
    module = importlib.import_module(f"ray.rllib.algorithms.{name}.{name}")
    [algorithm] = {value for key, value in vars(module).items() if key.lower() == name}
    config["evaluation_config"] = {
        key: config.pop(f"evaluation_{key}")
        for key in ("num_cpus_per_env_runner", "num_gpus_per_env_runner")
        if f"evaluation_{key}" in config
    }
    defaults = algorithm.get_default_config()
    assert all(hasattr(defaults, key) for key in config), config
    type(defaults).validate = lambda self: None
    bundles = algorithm.default_resource_request(config).bundles
    return [[bundle.get("CPU", 0), bundle.get("GPU", 0)] for bundle in bundles]

with open("cases.json") as cases, open("answer.json", "w") as answer:
    requests = [request(*case) for case in json.load(cases)]
    json.dump({"registry": [name.lower() for name in ALGORITHMS], "requests": requests}, answer)
"""

# Ray asks cloud metadata addresses where it runs, so it gets no network but a loopback of its own.
# Its workers overwrite their environment, so only a PID namespace can tell which processes are its.
SANDBOX = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *sh('PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@" && echo /proc/[0-9]* >survivors'),
]


@pytest.fixture
def with_ray(besom):
    """A besom in the sandbox, with RLlib's Python first on its PATH."""
    require((RLLIB_BIN / "python").exists(), "RLlib is not installed; run ./dev test all")
    probe = subprocess.run([*SANDBOX, "true"], cwd=besom.root, check=False)
    require(probe.returncode == 0, "network namespaces are not allowed here")
    (besom.root / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return besom.but(
        under=SANDBOX,
        PATH=f"{RLLIB_BIN}:{besom.env['PATH']}",
        AWS_EC2_METADATA_DISABLED="true",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
    )


def finish(process):
    try:
        wait_until(lambda: not process.is_running, "RLlib", RAY_PATIENCE_S)
    finally:
        process.popen.kill()
    process.wait()


def samples(besom, algorithm, flags=""):
    """With a need that no point meets, since otherwise only those that fit here are drawn."""
    line = f"plan --json --use rllib/{algorithm} --maximize reward -p lr=1e-5..1e-3 {flags}"
    line += f" --memory 500T --search random --trials {SAMPLES_PER_PLAN} -- true"
    return besom(line, status=3).json["samples"]


def processes(sample):
    """The CPUs and GPUs of each, the main process first."""
    return [
        [each["cpus"], each["gpus"]] for each in sample["bundles"] for _ in range(each["count"])
    ]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_loads_with_its_defaults(besom, algorithm):
    count = {"ppo": 3, "appo": 4, "impala": 4}.get(algorithm, 1)
    assert processes(samples(besom, algorithm)[0]) == [[1, 0]] * count


def test_let_gives_the_keys_that_a_script_fixes(besom):
    besom.write("fixed.yaml", "let: {num_env_runners: 1, num_gpus_per_learner: 0.5}")
    assert processes(samples(besom, "appo", "fixed.yaml")[0]) == [[1, 0], [1, 0], [0, 0.5]]


@pytest.mark.heavy
def test_the_rules_ask_for_what_rllib_asks_for(besom, with_ray):
    rng = random.Random(0)
    cases = []
    for algorithm in ALGORITHMS:
        # The defaults of both API stacks, then mixtures of defaults and tuned keys.
        spaces = ["", "-p enable_rl_module_and_learner=False"]
        for seed in range(PLANS_PER_ALGORITHM):
            tuned = [f"-p {key}={values}" for key, values in CHOICES.items() if rng.random() < 0.6]
            spaces.append(f"--seed {seed} {' '.join(tuned)}")
        cases += [(algorithm, one) for flags in spaces for one in samples(besom, algorithm, flags)]
    assert len(cases) == len(ALGORITHMS) * (2 + PLANS_PER_ALGORITHM) * SAMPLES_PER_PLAN

    besom.write("cases.json", json.dumps([(name, sample["params"]) for name, sample in cases]))
    finish(with_ray.spawn("python", "-c", ASK_RLLIB))
    answer = json.loads((besom.folder / "answer.json").read_text())
    assert set(answer["registry"]) <= set(ALGORITHMS)
    assert len(set(map(str, answer["requests"]))) > len(cases) / 2, "the cases are too alike"
    for (algorithm, sample), request in zip(cases, answer["requests"], strict=True):
        assert processes(sample) == request, f"{algorithm} with {sample['params']}"


@pytest.mark.heavy
@pytest.mark.parametrize("runners", [0, 1])
def test_the_example_tunes_real_ppo_and_leaves_nothing_running(besom, with_ray, runners):
    example = ROOT / "examples/rllib"
    (besom.folder / "train.py").symlink_to(example / "train.py")
    short = "-p iterations=2 -p train_batch_size_per_learner=256"
    flags = f"--trials 2 -j 2 --seed 0 -p num_env_runners={runners} {short}"
    finish(with_ray.start(f"run {flags}", example / "cartpole.yaml"))

    assert besom.lines("survivors") == ["/proc/1"]  # the sandbox's shell
    trials = besom.trials()
    assert column(trials, "state") == ["done", "done"]
    assert column(trials, "reports") == [2, 2]
    assert all(8 <= value <= 500 for value in column(trials, "value"))  # an episode's length
