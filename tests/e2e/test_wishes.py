"""Trials that the user asks for, by `rerun` and `queue`, and the form of a tuner's requests."""

import json
import urllib.error
import urllib.request

import pytest
from gates import await_starts, finish, gated, outcomes, release, start_gated, starts
from support import FOREVER, column, sh, wait_until

ODD_FAIL = "[ -e mended ] || [ $(({trial} % 2)) = 0 ] || exit 1"


def test_rerun_in_a_run_keeps_the_numbers_and_the_budget(besom):
    run = start_gated(besom, "--name e --trials 4 --retries 0", first=ODD_FAIL)
    release(besom, 2)
    besom.await_trials(failed=2, done=1, running=1)
    before = column(besom.trials(), "params")
    assert "neither failed" in besom("rerun --trial 2", status=2).err
    assert "besom set" in besom("rerun --trials 9", status=2).err
    besom.touch("mended")
    assert besom("rerun").out == "e runs trials 1, 3 again\n"
    assert column(besom.trials(), "state") == ["waiting", "done", "waiting", "running"]
    assert "no trial has failed" in besom("rerun", status=2).err
    finish(besom, run)
    assert outcomes(besom) == [("done", 2), ("done", 1)] * 2
    assert column(besom.trials(), "params") == before
    assert "loss=1 (best so far)" in run.err


def test_rerun_outlasts_a_crash(besom):
    run = start_gated(besom, "--trials 2 --retries 0", first=ODD_FAIL)
    besom.await_trials(failed=1, running=1)
    besom.touch("mended")
    besom("rerun --trial 1")
    run.kill()
    finish(besom, besom.start("resume"))
    assert outcomes(besom) == [("done", 2)] * 2


def test_rerun_goes_on_with_a_finished_run(besom):
    besom.run("--trials 4 --retries 0 -p x=1..99", sh(f"{ODD_FAIL}; echo loss={{trial}}"))
    besom.touch("mended")
    besom("rerun --trial 3")
    assert column(besom.trials(), "state") == ["failed", "done", "done", "done"]
    besom("rerun")
    assert outcomes(besom) == [("done", 2), ("done", 1)] * 2
    assert besom("best --json").json["id"] == 1
    assert "no trial has failed" in besom("rerun", status=2).err


@pytest.mark.parametrize(
    ("spent", "more"), [("--target 2", "--target 1"), ("--time 0.001s", "--time 1h")]
)
def test_rerun_keeps_a_failure_that_the_budget_would_not_let_run(besom, spent, more):
    besom.run("--trials 2 --retries 0 -p x=1..99", sh(f"{ODD_FAIL}; echo loss={{trial}}"))
    besom.touch("mended")
    before = besom.trials()
    assert f"with {more.split()[0]}" in besom(f"rerun {spent}", status=2).err
    assert besom.trials() == before
    besom(f"rerun {more}")
    assert outcomes(besom) == [("done", 2), ("done", 1)]


def test_resume_keeps_the_failures_that_the_time_would_not_let_run(besom):
    besom.run("--retries 0", sh("exit 1"), status=1)
    before = besom.trials()
    assert "with --time" in besom("resume --time 0.001s", status=2).err
    assert besom.trials() == before


def test_a_stopped_trial_comes_back_only_by_name_and_within_the_budget(besom):
    run = start_gated(besom, "--trials 1")
    await_starts(besom, 1)
    besom("stop --trial 1")
    await_starts(besom, 2)
    assert "no trial has failed" in besom("rerun", status=2).err
    assert "raise `trials` to 2" in besom("rerun --trial 1", status=2).err
    finish(besom, run)
    assert "raise `trials` to 2" in besom("rerun --trial 1", status=2).err
    besom("rerun --trial 1 --trials 2")
    assert outcomes(besom) == [("done", 2), ("done", 1)]


def test_a_point_gets_its_mean_when_its_repeats_are_run_again(besom):
    first = ": {seed}; [ -e mended ] || [ {trial} != 2 ] || exit 1"
    run = start_gated(besom, "--trials 9 --repeats 3 --retries 0 --target 2", first=first)
    release(besom, 1)
    besom.await_trials(done=1, failed=1, cancelled=1, running=1)
    besom.touch("mended")
    assert "trials 2, 3 again" in besom("rerun").out
    finish(besom, run)
    assert "target" in besom.status()["note"]
    assert besom("best --json").json["value"] == 2


def test_the_checkpoint_of_a_trial_that_runs_again_is_kept(besom):
    first = f"touch $BESOM_CHECKPOINT_DIR/weights; {ODD_FAIL}"
    run = start_gated(besom, "--trials 2 --retries 0 --keep-checkpoints 1", first=first)
    besom.await_trials(failed=1, running=1)
    besom.touch("mended")
    besom("rerun")
    finish(besom, run)
    assert [path.parts[-3] for path in besom.folder.glob("*/*/trials/*/checkpoint/weights")] == [
        "1"
    ]


def test_a_trial_whose_checkpoint_was_deleted_starts_a_new_curve(besom):
    script = sh(f"echo loss=9; echo loss=8; {ODD_FAIL}")
    besom.run("--trials 2 --retries 0 -p x=1..9 --checkpoints --keep-checkpoints 1", script)
    besom.touch("mended")
    besom("rerun")
    assert column(besom.trials(), "reports") == [2, 2]


@pytest.mark.parametrize("search", ["grid", "sobol", "gp"])
def test_a_queued_point_is_next_and_outlasts_a_crash(besom, search):
    flags = f"--trials 5 --seed 1 --search {search} -p x=1..9 -p act=relu,tanh --pass none"
    besom.run(f"--name plain {flags}", sh("echo loss={trial}"))
    plain = column(besom.trials(), "params")
    run = besom.start_run(f"--name e {flags}", gated())
    await_starts(besom, 1)
    wish = next(
        {"x": x, "act": "tanh"} for x in range(2, 9) if {"x": x, "act": "tanh"} not in plain
    )
    assert besom(f"queue x={wish['x']} act=tanh").out == "the point is trial 2 of e\n"
    run.kill()
    finish(besom, besom.start("resume"))
    tried = column(besom.trials(), "params")
    assert tried[:2] == [plain[0], wish]
    assert tried.count(wish) == 1
    assert search == "gp" or tried[2:] == plain[1:4]


def test_a_queued_point_is_checked_and_gets_its_repeats(besom):
    besom.write(
        "e.yaml",
        """
        parameters: {x: 1..9, y: {range: 1..9, default: 2}, z: {range: 1..3, when: x < 3}}
        constraints: [x + y < 15]
        resources: {memory: 1M if x != 9 else 99999G}
        repeats: 2
        """,
    )
    run = besom.start_run("e.yaml --trials 4 --search grid --pass none", gated(": {seed}"))
    besom.await_trials(running=1)
    for words, said in {
        "": "KEY=VALUE",
        "xx=1": "'xx'",
        "x=10": "not a value of 'x'",
        "x=1 x=2": "twice",
        "x=" + "1" * 100_000: "may have 65 kB",
        "x=8 y=8": "breaks a constraint",
        "x=9": "can never run",
        " ".join(f"{k}={v}" for k, v in besom.trials()[0]["params"].items()): "trial 1 has these",
    }.items():
        assert said in besom(f"queue {words}", status=2).err
    besom("queue x=7")
    assert "besom set trials=6" in besom("queue x=8", status=2).err
    finish(besom, run)
    assert column(besom.trials()[2:], "params") == [{"x": 7, "y": 2}] * 2
    assert len(starts(besom)) == 4


def test_a_population_takes_neither(besom):
    flags = "--trials 2 --search pbt --interval 2 -p x=0.0..1.0 --pass none"
    run = besom.start_run(flags, gated())
    await_starts(besom, 1)
    assert "population" in besom("queue x=0.5", status=2).err
    assert "population" in besom("rerun", status=2).err
    run.kill()


def test_a_request_of_the_wrong_form_changes_nothing(besom):
    run = start_gated(besom, "--name e --trials 2 -p on=on/off -p lr=0.0..1.0")
    await_starts(besom, 1)
    server = besom.start("ui --json --port 0")
    link = wait_until(lambda: server.json_lines, "the link")[0]

    def call(route, body=None):
        request = urllib.request.Request(
            f"{link['url']}/api/experiments/e/{route}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {link['token']}", "Content-Type": "application/json"},
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            return error.code

    for route, body in [
        *(("stop", {"trial": trial}) for trial in ("1", 0, -1, 1.5, None, 2**32 + 1)),
        ("stop", {"trail": 1}),
        ("rerun", {"trial": "1"}),
        ("drain", {"gpus": 0}),
        ("drain", {"gpus": "0", "now": 1}),
        ("set", {}),
        ("set", {"settings": {"parallel": [2]}}),
        ("set", {"settings": {"seed": 2}}),
        ("queue", {"params": [1]}),
        ("queue", {"params": {"x": [1]}}),
    ]:
        assert call(route, body) == 400, (route, body)
    assert call("set", {"settings": {"trials": 3, "trial_timeout": 999.5}})["parallel"] == 1
    wish = {"x": 7, "on": True, "lr": 0.1}
    assert call("queue", {"params": wish}) == {"trial": 2}
    live = call("capacity")
    assert (live["is_live"], live["parallel"], live["waiting"]) == (True, 1, 1)
    finish(besom, run)
    assert outcomes(besom) == [("done", 1)] * 3
    assert besom.trials()[1]["params"] == wish
    over = call("capacity")
    assert over.keys() == live.keys()
    assert (over["is_live"], over["trouble"], over["gpus"], over["cost"]) == (False, None, [], None)
    server.kill()


def test_why_sums_up_the_trials_that_wait_alike(besom):
    tuner = besom.start_run("--trials 9 -p x=1..999999", sh(FOREVER))
    besom.await_trials(running=1)
    for x in range(1, 6):
        besom(f"queue x={x}")
    assert "and so do 4 more" in besom("why").out
    tuner.kill()
