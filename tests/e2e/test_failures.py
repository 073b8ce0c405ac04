"""Trials that fail, and runs that fail with them."""

import pytest
from support import FOREVER, column, hold, python, sh

ENDS_ON_X = sh("echo loss=0.5; echo loss={x}")


@pytest.mark.parametrize(("goal", "best"), [("minimize", 1), ("maximize", 2)])
def test_a_score_that_is_not_finite_fails_and_never_wins(besom, goal, best):
    besom.run(f"--{goal} loss --search grid -p x=nan,inf,-inf,1,2", ENDS_ON_X)
    states = {trial["params"]["x"]: trial["state"] for trial in besom.trials("--curves")}
    assert states == {"nan": "failed", "inf": "failed", "-inf": "failed", 1: "done", 2: "done"}
    assert besom("best --json").json["value"] == besom.status()["best"]["value"] == best


@pytest.mark.parametrize("goal", ["minimize", "maximize"])
def test_a_run_with_no_finite_score_fails(besom, goal):
    besom.run(f"--{goal} loss -p x=nan,inf,-inf", ENDS_ON_X, status=1)
    assert column(besom.trials(), "state") == ["failed"] * 3
    assert besom("best --json", status=1).out == ""


def test_a_trial_with_no_metric_fails_and_the_rest_finish(besom):
    besom.run("--trials 20 -p x=1..99", sh("case {trial} in *1) ;; *) echo loss=1; esac"))
    trials = besom.trials()
    assert column(trials, "state") == (["failed"] + ["done"] * 9) * 2
    assert trials[0]["error"] == "printed no 'loss'"


def test_a_misspelt_objective_stops_the_run_and_lists_the_names_seen(besom):
    flags = "--minimize val_los --trials 20 -p x=1..99"
    run = besom.run(flags, sh("echo val_loss=1 accuracy=2"), status=1)
    assert len(besom.trials()) == 3
    assert "'accuracy'" in run.err
    assert "did you mean 'val_loss'" in run.err


def test_the_pattern_that_is_offered_for_a_bare_number_reads_it(besom):
    flags, count = "--minimize size -p x=1,2,3", sh("seq {x} | wc -l")
    offered = besom.run(flags, count, status=1).err.partition("run again with ")[2]
    besom.run(f"{flags} {offered.splitlines()[0]}", count)
    assert sorted(column(besom.trials(), "value")) == [1, 2, 3]


def test_names_that_hold_the_objective_are_offered_without_the_output(besom):
    script = sh("seq -f m%g=1 40; echo train-logloss:{x} valid-logloss:{x}")
    run = besom.run("--minimize logloss -p x=1..9", script, status=1)
    assert "did you mean 'train-logloss' or 'valid-logloss'?" in run.err
    assert "end of its output" not in run.err


@pytest.mark.parametrize(("given", "taken"), [("max_depth", "max-depth"), ("l-r", "l_r")])
def test_a_flag_that_the_script_spells_otherwise_is_named(besom, given, taken):
    script = f"import argparse; p = argparse.ArgumentParser(); p.add_argument('--{taken}')"
    run = besom.run(f"-p {given}=1..9", python(f"{script}; p.parse_args()"), status=1)
    assert f"the parameter {given} named {taken}" in run.err


def test_output_with_only_other_names_is_shown(besom):
    run = besom.run("-p x=1..9", sh("echo 'corpus.tar : 29.5% of {x}'"), status=1)
    assert "give --pattern" in run.err
    assert "corpus.tar : 29.5%" in run.err


@pytest.mark.parametrize(
    ("line", "advice"), [("seq {x} | wc -l", "put `sh -c` before"), ("seq {x}", "no quotes")]
)
def test_a_whole_command_in_quotes_is_refused_before_any_trial(besom, line, advice):
    assert advice in besom.run("-p x=1..9", [line], status=2).err


def test_a_script_that_always_fails_runs_three_times_and_its_error_is_shown(besom):
    besom.write("train.sh", "echo >>ran; echo 'No module named torch' >&2; exit 7")
    run = besom.run("--trials 20 -p x=1..99", ["sh", "train.sh"], status=1)
    assert len(besom.lines("ran")) == 3
    assert column(besom.trials(), "error") == ["exited with status 7"] * 3
    assert "No module named torch" in run.err
    assert besom("logs 3").out == "No module named torch\n"

    besom.write("train.sh", "echo loss=1")
    besom("resume")
    assert column(besom.trials(), "state") == ["done"] * 20


@pytest.mark.parametrize(
    ("last_words", "status", "total"), [("echo loss=1", 0, 8), ("false", 1, 4)]
)
def test_after_three_blind_failures_the_running_trial_decides(besom, last_words, status, total):
    script = f"[ {{trial}} = 1 ] || exit 1; {hold('go')}; {last_words}"
    tuner = besom.start_run("-j 2 --trials 8 -p x=1..99", sh(script))
    tuner.await_err("3 trials failed before any gave")
    besom.await_trials(failed=3, running=1)
    besom.touch("go")
    tuner.wait(status)
    assert len(besom.trials()) == total


@pytest.mark.parametrize(("ending", "error"), [("exit 3", "status 3"), ("kill -9 $$", "signal 9")])
def test_a_trial_that_dies_after_its_metric_has_failed(besom, ending, error):
    besom.run("--trials 2 -p x=1..9", sh(f"echo loss={{trial}}; [ {{trial}} = 2 ] || {ending}"))
    assert error in besom.trials()[0]["error"]
    assert besom("best --json").json["id"] == 2


def test_retries_repeat_a_trial_without_spending_the_budget(besom):
    script = (
        "echo {x} >>tried{trial}; [ {trial} != 2 -a $(wc -l <tried{trial}) = 2 ] && echo loss=1"
    )
    besom.run("--retries 2 --trials 3 -p x=1..99", sh(script))
    trials = besom.trials()
    assert column(trials, "state") == ["done", "failed", "done"]
    assert column(trials, "attempts") == [2, 3, 2]
    assert besom.lines("tried2") == [str(trials[1]["params"]["x"])] * 3


def test_a_retry_is_not_scored_by_the_attempt_before(besom):
    script = "[ -e tried ] && exit 0; touch tried; echo loss=1; exit 1"
    besom.run("--retries 1", sh(script), status=1)
    assert column(besom.trials(), "error") == ["printed no 'loss'"]


def test_fail_fast_stops_everything_at_the_first_failure(besom):
    script = f"case {{trial}} in 1) {FOREVER};; 2) echo loss=1;; *) exit 1; esac"
    besom.run("--fail-fast -j 2 --trials 20 -p x=1..99", sh(script), status=1)
    trials = besom.trials()
    assert len(trials) == 3
    assert column(trials, "state")[1:] == ["done", "failed"]


def test_a_mended_script_gets_the_points_that_failed_for_no_fault_of_theirs(besom):
    script = sh("[ -e mended ] && echo loss={x}")
    assert "besom resume" in besom.run("-p x=1..4 --default x=1", script, status=1).err
    besom.touch("mended")
    besom("resume")
    assert column(besom.trials(), "state") == ["done"] * 4
    assert besom("best --json").json["id"] == 1


def test_a_cancelled_trial_is_shown_once(besom):
    tuner = besom.start_run("-j 2 --time 1h -p x=1..30", sh("sleep 100{x}"))
    besom.await_trials(running=2)
    besom("set time=300ms")
    assert tuner.wait(1).err.count(" cancelled") == 2


def test_a_name_that_has_worked_fails_only_the_trial_that_blurs_it(besom):
    script = sh("echo val loss: {x}; [ {x} != 2 ] || echo train loss: 0")
    run = besom.run("-p x=1..3 --search grid", script)
    assert column(besom.trials(), "state") == ["done", "failed", "done"]
    assert "so far fits" in run.err
