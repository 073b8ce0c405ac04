"""Scripts that use the real Syne Tune's reporter and helpers.

Its own examples are in its repository and in none of its packages. The tests of them exist only
when $SYNE_TUNE_CHECKOUT names a clone.
"""

import json
import os
from pathlib import Path

import pytest
from conventions import trial_folder, with_packages
from support import column

pytestmark = pytest.mark.heavy

# As some of Syne Tune's examples do, it takes the folder's being there for a checkpoint.
RESUMABLE = """
    import argparse, os, pathlib, signal
    from syne_tune import Reporter
    from syne_tune.utils import add_checkpointing_to_argparse, parse_bool

    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--fast", type=parse_bool)
    add_checkpointing_to_argparse(parser)
    args = parser.parse_args()
    folder, report = pathlib.Path(args.st_checkpoint_dir), Reporter()
    done = int((folder / "epoch").read_text()) if folder.is_dir() else 0
    with open("starts", "a") as starts:
        print(os.environ["BESOM_TRIAL"], done, file=starts)
    for epoch in range(done + 1, args.epochs + 1):
        folder.mkdir(exist_ok=True)
        (folder / "epoch").write_text(str(epoch))
        report(epoch=epoch, loss=args.x + 1 / epoch)
        if not done and os.path.exists(f"pauses-{os.environ['BESOM_TRIAL']}"):
            signal.pause()
"""


@pytest.fixture
def besom(besom):
    return with_packages(besom)


def test_pbt_pauses_and_goes_on(besom):
    besom.write("train.py", RESUMABLE)
    besom.touch("pauses-1")
    besom.touch("pauses-2")
    flags = "--search pbt --interval 1 --trials 2 -j 2 -p x=-2e-5..-1e-5 -p epochs=2 -p fast=true"
    besom.run(flags, ["python", "train.py"])
    assert column(besom.trials(), "state") == ["done", "done"]
    assert {"1 0", "2 0", "1 1", "2 1"} <= set(besom.lines("starts"))


def test_asha_pauses_a_trial_and_promotes_it(besom):
    besom.write("train.py", RESUMABLE)
    besom.write("e.yaml", "points: [{x: 1}, {x: 2}, {x: 3}, {x: 4}]")
    flags = "e.yaml --stopping asha --min-step 1 --reduction 2 --trials 4 -p x=1..4 -p epochs=2"
    assert "with --checkpoints" in besom(f"plan {flags} --minimize loss -- python train.py").err
    for trial in (2, 3, 4):
        besom.touch(f"pauses-{trial}")
    besom.run(f"{flags} --checkpoints", ["python", "train.py"])
    assert column(besom.trials(), "state") == ["done", "done", "pruned", "pruned"]
    assert "2 1" in besom.lines("starts")
    assert besom.trials()[1]["value"] == 2.5


def test_the_reporters_own_keys_are_not_the_step(besom):
    besom.write(
        "train.py",
        "from syne_tune import Reporter\nreport = Reporter()\n"
        "for loss in (3, 2, 1):\n    report(loss=loss)",
    )
    besom.run("--name e", ["python", "train.py"])
    assert besom.trials("--curves")[0]["curve"] == [[1, 3], [2, 2], [3, 1]]


def test_a_script_that_reads_a_json_file_is_given_one(besom):
    besom.write(
        "train.py",
        """
        import argparse, json
        from syne_tune import Reporter
        from syne_tune.utils import add_config_json_to_argparse, load_config_json

        parser = argparse.ArgumentParser()
        add_config_json_to_argparse(parser)
        args, others = parser.parse_known_args()
        config = load_config_json(vars(args))
        assert others[::2] == ["--st_checkpoint_dir"]
        Reporter()(loss=config["opt.lr"])
        """,
    )
    besom.run("--name e -p opt.lr=1..9 --trials 1", ["python", "train.py"])
    besom("resume --trials 2")
    for trial in besom.trials():
        assert trial["value"] == trial["params"]["opt.lr"]
    assert (trial_folder(besom, 2) / "config.json").exists()


if CHECKOUT := os.environ.get("SYNE_TUNE_CHECKOUT"):
    HEIGHT = "--minimize mean_loss -p width=0..20 -p height=-100..100 -p steps=9 -p sleep_time=0.05"
    ASHA = "--stopping asha --min-step 1 --checkpoints --trials 6 -j 1 e.yaml"
    COUNTS = "--maximize train_acc -p num-epochs=9 -p multiplier=0.1..0.9 -p sleep-time=0.05"
    EXAMPLES = [
        ("height_example/train_height.py", f"{HEIGHT} --trials 2"),
        ("height_example/train_height_config_json.py", f"{HEIGHT} --trials 2 --config base.json"),
        ("checkpoint_example/train_height_checkpoint.py", f"{HEIGHT} {ASHA}"),
        ("checkpoint_example/checkpoint_example.py", f"{COUNTS} {ASHA}"),
        ("checkpoint_example/checkpoint_example.py", f"{COUNTS} --search pbt --trials 4"),
        (
            "pbt_example/pbt_example.py",
            "--maximize mean_accuracy -p lr=log:1e-4..2e-2 --search pbt --interval 2 --trials 2 "
            "--time 25s -j 2",
        ),
    ]

    @pytest.mark.parametrize(("script", "flags"), EXAMPLES, ids=range(len(EXAMPLES)))
    def test_its_own_examples(besom, script, flags):
        path = Path(CHECKOUT, "examples/training_scripts", script)
        if "--config" in flags:
            space = f"import json, runpy; space = runpy.run_path('{path}')['height_config_space']"
            base = besom.spawn("python", "-c", f"{space}; print(json.dumps(space(1), default=str))")
            besom.write("base.json", json.dumps(base.wait().json))
        # Each is worse than the last, so the second is paused, and promoted in the end.
        worsening = [
            {"height": 20 * i} if "height" in flags else {"multiplier": (9 - i) / 10}
            for i in range(6)
        ]
        besom.write("e.yaml", json.dumps({"points": worsening}))
        besom.run(f"{flags} --seed 1 --fail-fast", ["python", path])
        trials = besom.trials()
        assert set(column(trials, "state")) <= {"done", "pruned"}
        assert all(trial["reports"] == 9 for trial in trials if trial["state"] == "done")
        assert max(column(trials, "reports")) > 2
        assert (max(column(trials, "attempts")) > 1) == ("asha" in flags or "pbt" in flags)
