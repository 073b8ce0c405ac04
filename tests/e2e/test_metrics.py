"""Reading metrics from what real trials print."""

import json
import shlex

import pytest
from support import column, python, sh, wait_until

DIGITS_PRINTED = {"keras": 4, "lightgbm": 6, "lightning": 4, "transformers": 4, "xgboost": 5}


def read(besom, text, flags="", status=0):
    """The trial that printed `text`."""
    besom.write("printed", text)
    besom.run(flags, ["cat", "printed"], status=status)
    return besom.trials("--curves")[0]


@pytest.mark.parametrize("program", DIGITS_PRINTED)
def test_a_frameworks_output_gives_its_true_curve(besom, inputs, program):
    capture = inputs / "output" / program
    truth = json.loads(capture.with_suffix(".json").read_text())
    replay = [*sh('cat "$1.stdout" & cat "$1.stderr" >&2; wait'), capture]
    besom.run(f"--minimize {shlex.quote(truth['metric'])}", replay)
    [trial] = besom.trials("--curves")
    steps, values = zip(*trial["curve"], strict=True)
    assert values == pytest.approx(truth["values"], abs=0.5 * 10 ** -DIGITS_PRINTED[program])
    assert [step - steps[0] for step in steps] == [0, 1, 2]
    assert (trial["value"], trial["reports"]) == (values[-1], 3)


def test_names_match_whole(besom):
    trial = read(besom, "loss=1\nval_loss=2 val/loss=3 loss_scale=4\n")
    assert trial["value"] == 1
    assert trial["metrics"] == {"loss": 1, "val_loss": 2, "val/loss": 3, "loss_scale": 4}


def test_a_name_may_hold_spaces_and_punctuation(besom):
    assert (
        read(besom, "Top-1 Accuracy (%): 95.5", "--maximize 'Top-1 Accuracy (%)'")["value"] == 95.5
    )


def test_numbers_are_read_at_their_full_value(besom):
    spellings = {
        "1e-3": 1e-3,
        "5.e3": 5e3,
        ".5": 0.5,
        "+3": 3,
        "-1E+05": -1e5,
        "1,234.5": 1234.5,
        "0.30000000000000004": 0.30000000000000004,
        "tensor(0.25, grad_fn=<X>)": 0.25,
        "np.float32(1e-07)": 1e-7,
        "\033[1m0.75\033[0m": 0.75,
    }
    curve = read(besom, "".join(f"loss: {text}\n" for text in spellings))["curve"]
    assert [value for _, value in curve] == list(spellings.values())


def test_syne_tune_lines_are_read(besom):
    line = '[tune-metric]: {"epoch": %d, "loss": %g, "st_worker_iter": 0}\n'
    assert read(besom, line % (1, 0.5) + line % (2, 0.25))["curve"] == [[1, 0.5], [2, 0.25]]


@pytest.mark.parametrize(("score", "value"), [("last", 2), ("best", 1)])
def test_the_score_is_the_last_or_the_best_value(besom, score, value):
    assert read(besom, "loss=3\nloss=1\nloss=2\n", f"--score {score}")["value"] == value


def test_a_pattern_reads_any_other_form(besom):
    assert read(besom, "loss=9\nerror was 0.5\n", r"--pattern 'error was (\S+)'")["value"] == 0.5


def test_two_series_that_fit_the_name_stop_the_run(besom):
    besom.write("printed", "train loss: 0.2\nval loss: 0.3\n")
    run = besom.run("--trials 20 --pass none -p x=1..99", ["cat", "printed"], status=1)
    assert len(besom.trials()) == 1
    assert "'train loss'" in run.err
    assert "'val loss'" in run.err


def test_the_two_streams_do_not_break_each_others_lines(besom):
    besom.run("", sh("printf loss=0.; echo 9 >&2; sleep 0.1; echo 25"))
    assert column(besom.trials(), "value") == [0.25]


def test_pythons_output_arrives_as_it_is_printed(besom):
    script = """
        import os, time
        print("epoch=1 loss=0.5")
        while not os.path.exists("go"):
            time.sleep(0.02)
    """
    tuner = besom.start_run("", python(script))
    besom.await_trials(running=1)
    wait_until(lambda: besom.trials("--curves")[0]["curve"] == [[1, 0.5]], "the first report")
    assert besom("logs 1").out == "epoch=1 loss=0.5\n"
    besom.touch("go")
    tuner.wait()
