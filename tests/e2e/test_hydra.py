"""Applications of the real Hydra."""

import json

import pytest
from conventions import trial_folder, with_packages
from support import column

pytestmark = pytest.mark.heavy

APP = """
    import json, os
    import hydra
    from omegaconf import OmegaConf

    @hydra.main(config_path="conf", config_name="config", version_base="1.1")
    def main(config):
        with open("seen.json", "x") as seen:  # 1.1 runs in the output folder
            json.dump(OmegaConf.to_container(config, resolve=True), seen)
        print("loss=1")

    main()
"""
TEXTS = ["a b", "it's", '"q"', "a,b", "k=v", "#", "f(x)", "é", "${HOME}", "\\${x}", "a\\b\\", "\\'"]
TEXTS += ["007", "1e-3", "None", "null", "true", "[1]", "{a:1}", "", "-x", "a\nb"]


@pytest.fixture
def besom(besom):
    (besom.folder / "conf/db").mkdir(parents=True)
    besom.write("app.py", APP)
    besom.write("conf/config.yaml", "defaults: [_self_, db: small]\nopt: {lr: 1, betas: [1, 2]}")
    besom.write("conf/db/small.yaml", "rows: 1")
    besom.write("conf/db/big-2.yaml", "rows: 2")
    return with_packages(besom)


def run(besom, parameters, flags="", status=0):
    besom.write("e.yaml", json.dumps({"parameters": parameters}, ensure_ascii=False))
    return besom.run(f"e.yaml --name e {flags}", ["python", "app.py"], status=status)


def seen(besom, trial=1):
    return json.loads((trial_folder(besom, trial) / "hydra/seen.json").read_text())


def test_values_arrive_with_their_types(besom):
    values = [*TEXTS, True, False, None, -1e-05, 3, 1.0]
    parameters = {f"new.k{index}": [value] for index, value in enumerate(values)}
    run(besom, parameters | {"opt.lr": None}, "--pass hydra++")
    assert repr(list(seen(besom)["new"].values())) == repr(values)
    assert seen(besom)["opt"]["lr"] is None


def test_it_is_recognised_and_parallel_trials_choose_groups_in_folders_of_their_own(besom):
    parameters = {"db": ["small", "big-2"], "opt.betas.1": 5, "+a": 6, "++opt.lr": 7}
    parameters["b"] = {"value": 8, "pass": "hydra+"}
    started = run(besom, parameters, "-j 2")
    assert "app.py uses @hydra.main, so it gets `--pass hydra`" in started.out + started.err
    trials = besom.trials()
    assert column(trials, "state") == ["done", "done"]
    for trial in trials:
        rows = 1 if trial["params"]["db"] == "small" else 2
        rest = {"opt": {"lr": 7, "betas": [1, 5]}, "a": 6, "b": 8}
        assert seen(besom, trial["id"]) == {"db": {"rows": rows}, **rest}
    assert not (besom.folder / "outputs").exists()


def test_the_users_own_output_folder_stands(besom):
    besom.run("--pass hydra", ["python", "app.py", "hydra.run.dir=out/{trial}"])
    assert (besom.folder / "out/1/seen.json").exists()
