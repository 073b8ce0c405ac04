"""The PyTorch examples, with real PyTorch."""

from pathlib import Path

import pytest
from support import column, require

ROOT = Path(__file__).parents[2]
TORCH_BIN = ROOT / ".venv/rllib/bin"
TRAIN = ROOT / "examples/torch/train.py"
PATIENCE_S = 600

pytestmark = pytest.mark.heavy

# A first attempt dawdles ever more once its generation is over, so it cannot outrun its pause.
DAWDLING = f"""
    import itertools, os, runpy, time
    is_first, epochs = not os.listdir(os.environ["BESOM_CHECKPOINT_DIR"]), itertools.count(1)

    def report(*words, **how):
        print(*words, **how)
        if is_first and (epoch := next(epochs)) >= 5:
            time.sleep(2 ** (epoch - 5))

    runpy.run_path({str(TRAIN)!r}, {{"print": report}}, "__main__")
"""


def run_example(besom, name, flags):
    require((TORCH_BIN / "python").exists(), "PyTorch is not installed; ./dev test all does that")
    with_torch = besom.but(PATH=f"{TORCH_BIN}:{besom.env['PATH']}")
    tuner = with_torch.start(f"run --seed 1 -j 2 {flags}", ROOT / "examples/torch" / name)
    tuner.popen.wait(PATIENCE_S)
    tuner.wait()
    trials = besom.trials("--curves")
    for trial in trials:
        assert [step for step, _ in trial["curve"]] == list(range(1, trial["reports"] + 1))
    return trials


def test_asha_pauses_and_promotes(besom):
    (besom.folder / "train.py").symlink_to(TRAIN)
    trials = run_example(besom, "asha.yaml", "--trials 10")
    assert {"done", "pruned"} <= set(column(trials, "state"))
    assert besom("best --json").json["value"] < 0.1  # a constant gets 0.75
    assert len(list(besom.folder.glob("besom-runs/*/trials/*/checkpoint/state.pt"))) == 2


def test_pbt_finds_a_schedule(besom):
    besom.write("train.py", DAWDLING)
    trials = run_example(besom, "pbt.yaml", "--trials 4 -p epochs=15")
    assert max(len(trial["schedule"]) for trial in trials) > 1
    best = besom("best --json").json
    assert best["reports"] == 15
    assert best["value"] < 0.2
