"""Metrics from TensorBoard event files."""

import importlib.util
import sys

import pytest
from support import column, hold, require, sh, wait_until

# The tag `loss` with the value 0.5 at step 3.
RECORD = bytes.fromhex(
    "1a00000000000000129bd82d09000000000000f03f10032a0d0a0b0a046c6f7373150000003f7fb84377"
)
# `loss` is 0.25 at step 4, and `lr` is 1 at step 5.
LATER = bytes.fromhex(
    "11000000000000009d6db52e10042a0d0a0b0a046c6f7373150000803e1041fb8a"
    "0f000000000000006d532b0910052a0b0a090a026c72150000803f6d635b84"
)
OWN_NAME = "events.out.tfevents.1.$(hostname).$$.0"


@pytest.fixture
def besom(besom):
    (besom.folder / "record").write_bytes(RECORD)
    (besom.folder / "later").write_bytes(LATER)
    return besom


def test_a_record_counts_once_it_is_whole_and_printed_values_do_not(besom):
    file = "{trial_dir}/a/b/x.tfevents.1"
    script = f"""mkdir -p {{trial_dir}}/a/b; echo loss=9; head -c 20 record >{file}
        {hold("go")}; tail -c +21 record >>{file}; {hold("end")}; echo loss=9"""
    tuner = besom.start_run("--tensorboard {trial_dir}", sh(script))
    besom.await_trials(running=1)
    besom.touch("go")
    besom.await_reports(1)
    besom.touch("end")
    tuner.wait()
    assert column(besom.trials(), "metrics") == [{"loss": 0.5}]


def test_a_later_file_has_the_last_word(besom):
    script = "mkdir new; cp record new/x.tfevents.1; cp later new/x.tfevents.2; mv new {trial_dir}"
    tuner = besom.start_run("--tensorboard {trial_dir}", sh(f"{script}; {hold('end')}"))
    besom.await_reports(2)
    besom.touch("end")
    tuner.wait()
    assert column(besom.trials(), "value") == [0.25]


def test_what_add_hparams_restates_is_no_rival(besom):
    script = """mkdir -p new/1700000000.25; cp record new/x.tfevents.1
        cp later new/1700000000.25/x.tfevents.2; mv new {trial_dir}"""
    besom.run("--tensorboard {trial_dir}", sh(script))
    assert column(besom.trials(), "metrics") == [{"loss": 0.5, "lr": 1}]


def test_a_tag_in_two_folders_must_be_named_with_one(besom):
    script = sh(
        "for part in train validation; do mkdir -p runs/$part; "
        f"cp record runs/$part/{OWN_NAME}; done"
    )
    run = besom.run("--tensorboard runs", script, status=None)
    assert "'train/loss' and 'validation/loss'" in run.out + run.err
    besom.run("--tensorboard runs --minimize validation/loss --name full", script)
    assert column(besom.trials("full"), "metrics") == [{"train/loss": 0.5, "validation/loss": 0.5}]


@pytest.mark.parametrize("name", ["1.$(hostname)", "1.$(hostname).1.0", "1.elsewhere.$$.0"])
def test_a_file_in_a_shared_folder_that_may_be_anothers_is_not_read(besom, name):
    script = f"mkdir runs; cp record runs/events.out.tfevents.{name}"
    besom.run("--tensorboard runs", sh(script), status=None)
    assert column(besom.trials(), "state") == ["failed"]
    assert "no event file can be told to be this trial's" in besom("logs 1").out


def test_one_stalled_search_does_not_put_off_the_next_for_long(besom):
    """The keeper reads `writers` when it sees a new file, and here has to wait for its end."""
    script = f"""writers={{trial_dir}}/.besom-python/writers; mkfifo $writers
        mkdir runs; cp record runs/events.out.tfevents.1.elsewhere
        (rm $writers; sleep 1.5) >$writers; cp record runs/{OWN_NAME}; {hold("end")}"""
    tuner = besom.start_run("--tensorboard runs", sh(script))
    besom.await_reports(1)
    besom.touch("end")
    tuner.wait()


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--tensorboard runs --reuse", "a new Python for each trial"),
        ("--wandb --reuse", "a new Python for each trial"),
        ("--tensorboard runs --backend slurm", "only on this machine"),
        ("--tensorboard runs --image any", "cannot be told apart"),
        ("--tensorboard runs/{x} -p x=1,2", "name the folder above"),
    ],
)
def test_what_cannot_work_is_refused(besom, flags, reason):
    assert reason in besom.run(flags, ["true"], status=2).err


# Both find the folder missing before either makes it. Each waits for the other to have written,
# and nothing is flushed or closed by the script.
TRAINER = """
import os, sys, time
def meet(event, arguments):
    if event == "os.mkdir" and arguments[0] in ("runs", b"runs"):
        open("met" + sys.argv[1], "w").close()
        while not (os.path.exists("met1") and os.path.exists("met2")):
            time.sleep(0.02)
sys.addaudithook(meet)
{}
x = int(sys.argv[1])
for epoch in range(3):
    add("val/loss", x + 0.1, 100 * epoch + 99)
    add("epoch", epoch, 100 * epoch + 99)
while not os.path.exists("end"):
    time.sleep(0.02)
"""
WRITERS = {
    "tensorboardX": """
import numpy, tensorboardX
writer = tensorboardX.SummaryWriter("runs")
writer.add_image("noise", numpy.random.rand(3, 400, 400))
add = writer.add_scalar
""",
    "tensorboard": """
import tensorboard.summary
add = tensorboard.summary.Writer("runs").add_scalar
""",
}


@pytest.mark.heavy
@pytest.mark.parametrize("package", WRITERS)
def test_real_writers_in_one_folder_are_read_live_and_told_apart(besom, package):
    require(importlib.util.find_spec(package), f"{package} is not installed; run ./dev test all")
    besom.write("train.py", TRAINER.format(WRITERS[package]))
    flags = "--tensorboard runs --minimize val/loss -p x=1,2 -j 2"
    tuner = besom.start_run(flags, sh(f"{sys.executable} train.py {{x}} && true"))
    besom.await_trials(running=2)
    wait_until(lambda: column(besom.trials(), "reports") == [3, 3], "both curves")
    besom.touch("end")
    tuner.wait()
    for trial in besom.trials():
        assert trial["metrics"] == {"val/loss": trial["params"]["x"] + 0.1, "epoch": 2}
