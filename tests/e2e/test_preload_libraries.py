"""`preload` with real PyTorch, scikit-learn, wandb and tensorboardX."""

import os
import sys
from pathlib import Path

import pytest
from gates import PLAIN
from support import column, require
from test_wandb import offline  # noqa: F401

TORCH_PYTHON = Path(
    os.environ.get("BESOM_TORCH_PYTHON", Path(__file__).parents[2] / ".venv/rllib/bin/python")
)
PATIENCE_S = 600

pytestmark = pytest.mark.heavy

TORCH = """
    import os, random, sys
    was_preloaded = "torch" in sys.modules
    import numpy as np, torch
    from torch.utils.data import DataLoader, TensorDataset

    if __name__ == "__main__":
        print(f"python={random.random()} numpy={np.random.rand()} torch={torch.rand(1).item()}")
        print(f"preloaded={int(was_preloaded)} threads={torch.get_num_threads()}")
        random.seed(1), np.random.seed(2), torch.manual_seed(3)
        inputs = torch.randn(256, 200) + random.random() + np.random.rand()
        batches = DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), 128, shuffle=True,
                             num_workers=1, multiprocessing_context=sys.argv[1])
        model = torch.nn.Sequential(torch.nn.Linear(200, 300), torch.nn.Linear(300, 1))
        optimizer = torch.optim.Adam(model.parameters())
        for x, y in batches:
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
        print(f"loss={loss.item()!r}")
"""


def sweep(besom, name, flags, command, status=0):
    tuner = besom.start_run(f"--name {name} {flags}", command)
    tuner.popen.wait(PATIENCE_S)
    tuner.wait(status)
    assert not any("importing again" in log.read_text() for log in besom.folder.rglob("*.log"))
    return column(besom.trials(name), "metrics") if status == 0 else tuner.err


@pytest.fixture
def torch_python():
    require(TORCH_PYTHON.exists(), "PyTorch is not installed; ./dev test all does that")
    return TORCH_PYTHON


def test_torch_trains_to_the_same_numbers(besom, torch_python):
    besom.write("train.py", TORCH)
    command = [torch_python, "train.py", "{how}"]
    (plain,) = sweep(besom, "plain", "-p how=fork --trials 1", command)
    forked = sweep(besom, "forked", "-p how=fork,spawn --search grid --preload torch", command)
    assert column([plain, *forked], "preloaded") == [0, 1, 1]
    for same in ("loss", "threads"):
        assert column(forked, same) == [plain[same]] * 2
    for generator in ("python", "numpy", "torch"):
        assert len(set(column(forked, generator))) == 2


def test_seeds_that_an_import_sets_stay(besom, torch_python):
    besom.write("seeded.py", "import numpy, torch; numpy.random.seed(1); torch.manual_seed(2)")
    besom.write(
        "train.py",
        "from seeded import *; print('loss:', numpy.random.rand() + torch.rand(1).item())",
    )
    first, second = sweep(
        besom, "e", f"{PLAIN} --trials 2 --preload seeded", [torch_python, "train.py"]
    )
    assert first == second


def test_a_pool_of_openmp_threads_is_refused(besom, torch_python):
    besom.write("busy.py", "import torch; torch.set_num_threads(2); torch.ones(1 << 22).exp()")
    besom.write("train.py", "print('loss=1')")
    error = sweep(besom, "e", f"{PLAIN} --trials 1 --preload busy", [torch_python, "train.py"], 2)
    assert "importing busy starts threads that a fork would lose" in error


def test_scikit_learn_fits_to_the_same_numbers(besom):
    besom.write(
        "train.py",
        """
        import numpy as np
        from sklearn.datasets import make_regression
        from sklearn.ensemble import HistGradientBoostingRegressor

        print("drawn:", make_regression()[1][0])
        x, y = make_regression(500, 50, random_state=0)
        model = HistGradientBoostingRegressor(max_iter=3, random_state=0).fit(x, y)
        print("loss:", model.score(x, y) + np.linalg.norm(x @ x.T))
        """,
    )
    command = [sys.executable, "train.py"]
    (plain,) = sweep(besom, "plain", f"{PLAIN} --trials 1", command)
    flags = f"{PLAIN} --trials 3 --preload sklearn.datasets,sklearn.ensemble"
    forked = sweep(besom, "forked", flags, command)
    assert column(forked, "loss") == [plain["loss"]] * 3
    assert len(set(column(forked, "drawn"))) == 3


@pytest.mark.parametrize("modules", ["wandb", "json"])
def test_wandb_gives_each_trial_its_own_config(offline, modules):  # noqa: F811
    besom = offline
    besom.write(
        "train.py",
        """
        import os, wandb
        run = wandb.init()
        assert run.dir.startswith(os.environ["BESOM_TRIAL_DIR"] + "/")
        wandb.log({"loss": wandb.config.x})
        """,
    )
    flags = f"--wandb --pass none -p x=1..2 --search grid --preload {modules}"
    assert column(sweep(besom, "e", flags, [sys.executable, "train.py"]), "loss") == [1, 2]


def test_event_files_in_one_folder_are_told_apart(besom):
    besom.write(
        "train.py",
        """
        import sys, tensorboardX
        tensorboardX.SummaryWriter("runs").add_scalar("loss", int(sys.argv[1]), 0)
        """,
    )
    flags = "--tensorboard runs -p x=1..4 -j 2 --search grid --preload tensorboardX"
    metrics = sweep(besom, "e", flags, [sys.executable, "train.py", "{x}"])
    assert column(metrics, "loss") == [1, 2, 3, 4]
