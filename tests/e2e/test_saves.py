"""A trial with checkpoints is not ended in the middle of a save, even when its tuner is dead."""

import pytest
from support import FOREVER, hold, sh

FLAGS = "--checkpoints --trials 1 --name e"
CHECKPOINT = "besom-runs/e/trials/1/checkpoint"


@pytest.mark.parametrize(
    "second_save",
    [
        "echo 2 > $d/a; echo > saving; sleep 0.7; echo 2 > $d/b; echo loss=2",
        "echo 2 > $d/a; { echo loss=2; echo > saving; sleep 0.7; echo 2 >&3; } 3> $d/b",
    ],
    ids=["between two files", "with a file open"],
)
def test_a_dead_tuners_trial_finishes_its_save(besom, second_save):
    first_save = "d=$BESOM_CHECKPOINT_DIR; echo 1 > $d/a; sleep 3; echo 1 > $d/b; echo loss=1"
    tuner = besom.start_run(FLAGS, sh(f"{first_save}; sleep 0.3; {second_save}; {FOREVER}"))
    besom.await_lines("saving")
    tuner.kill()
    besom.await_no_processes()
    assert besom.lines(f"{CHECKPOINT}/a") == besom.lines(f"{CHECKPOINT}/b") == ["2"]


def test_a_save_that_never_ends_is_waited_for_only_so_long(besom):
    besom.write("e.yaml", "grace: 0.3s")
    script = f"exec 3> $BESOM_CHECKPOINT_DIR/a; echo > saving; {FOREVER}"
    tuner = besom.start_run(f"e.yaml {FLAGS}", sh(script))
    besom.await_lines("saving")
    tuner.kill()
    besom.await_no_processes()


def test_a_frozen_trial_is_thawed_to_handle_sigterm(besom):
    script = f"trap 'echo > handled; exit' TERM; echo > ready; {hold('never')}"
    tuner = besom.start_run(FLAGS, sh(script))
    besom.await_lines("ready")
    tuner.interrupt()
    tuner.wait(130)
    assert besom.lines("handled")
