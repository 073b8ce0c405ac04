"""Changing a run while it goes on."""

import pytest
from gates import (
    PLAIN,
    await_reason,
    await_starts,
    finish,
    gated,
    outcomes,
    places,
    release,
    start_gated,
    starts,
)
from gpus import Gpus, await_gpu_states, gpu_states
from support import FOREVER, column, sh, wait_until


def test_a_run_on_four_gpus_is_given_eight_gives_six_back_and_takes_them_again(besom):
    Gpus(besom, 8)
    run = start_gated(besom, "--trials 18 -j 8 --gpu-ids 0-3")
    assert places(await_starts(besom, 4)) == list("0123")
    await_reason(besom, "GPUs 4-7 are not among gpu_ids")

    besom("gpu add 0-7")
    assert places(await_starts(besom, 8)) == list("01234567")

    besom("gpu drain 0-5")
    assert gpu_states(besom) == ["draining"] * 6 + ["in use"] * 2
    release(besom, *range(1, 9))
    await_gpu_states(besom, *["drained"] * 6, *["in use"] * 2)
    await_reason(besom, "GPUs 0-5 are drained")
    assert places(await_starts(besom, 10)[8:]) == list("67")

    besom("gpu add 0-5")
    assert places(await_starts(besom, 16)[10:]) == list("012345")
    finish(besom, run)
    assert outcomes(besom) == [("done", 1)] * 18
    assert len(starts(besom)) == 18


def test_added_gpus_raise_the_number_of_trials_at_once(besom):
    Gpus(besom, 2)
    run = besom.start(f"run {PLAIN} --minimize loss --trials 2 --gpu-ids 0 --cpus 0.1 --", *gated())
    await_starts(besom, 1)
    besom("gpu add all")
    assert places(await_starts(besom, 2)) == ["0", "1"]
    finish(besom, run)


def test_drain_now_moves_a_trial_at_no_cost(besom):
    Gpus(besom, 2)
    run = start_gated(besom, "--trials 1 --retries 0")
    await_starts(besom, 1)
    drained = besom("gpu drain 0 --now --wait --json").json
    assert (drained["state"], drained["trials"]) == ("drained", [])
    assert await_starts(besom, 2) == [(1, "0"), (1, "1")]
    finish(besom, run)
    assert outcomes(besom) == [("done", 2)]
    (trial,) = besom.trials()
    (earlier,) = trial["earlier_attempts"]
    assert (earlier["gpus"], trial["gpus"], trial["host"]) == (["0"], ["1"], None)
    assert earlier["started"] <= earlier["ended"] <= trial["started"]


def test_the_last_hundred_attempts_are_kept_across_a_crash(besom):
    script = f"echo >>tries; [ $(wc -l <tries) != 102 ] || {FOREVER}; exit 1"
    run = besom.start_run("--trials 1 --retries 102", sh(script))
    besom.await_lines("tries", 102)
    wait_until(lambda: besom.trials()[0]["attempts"] == 102, "the attempt to be stored")
    run.kill()
    besom("resume", status=1)
    (trial,) = besom.trials()
    ends = column(trial["earlier_attempts"], "ended")
    assert (trial["attempts"], len(ends), ends.index(None)) == (104, 100, 98)


def test_drain_wait_returns_when_another_besom_can_have_the_gpu(besom):
    Gpus(besom, 1)
    run = start_gated(besom, "--name a --trials 2")
    await_starts(besom, 1)
    drain = besom.start("gpu drain 0 --wait")
    drain.await_err("waiting")
    assert gpu_states(besom) == ["draining"]
    assert drain.is_running
    release(besom, 1)
    assert "drained" in drain.wait().out
    besom.run("--name b", sh("echo loss=1"))
    assert "besom gpu add" in await_reason(besom, "GPU 0 is drained", "a")["remedy"]
    besom("gpu add 0")
    finish(besom, run)


@pytest.mark.parametrize("is_killed", [False, True])
def test_changes_survive_a_resume(besom, is_killed):
    Gpus(besom, 4)
    run = start_gated(besom, "--trials 2 --gpu-ids 0-1")
    await_starts(besom, 1)
    for change in ("gpu add 2", "gpu drain 0", "set trials=3"):
        besom(change)
    if is_killed:
        run.kill()
    else:
        besom("stop")
        run.wait(None)
    run = besom.start("resume -j 3")
    assert places(await_starts(besom, 3)[1:]) == ["1", "2"]
    assert gpu_states(besom) == ["drained", "in use", "in use", "left out"]
    finish(besom, run)
    assert column(besom.trials(), "state") == ["done"] * 3


def test_resume_with_gpu_ids_forgets_a_drain(besom):
    Gpus(besom, 2)
    run = start_gated(besom, "--trials 1")
    await_starts(besom, 1)
    besom("gpu drain all")
    run.kill()
    finish(besom, besom.start("resume --gpu-ids 1"))
    assert starts(besom)[-1] == (1, "1")


def test_set_changes_the_parallelism_and_the_budget(besom):
    run = start_gated(besom, "--name e --trials 2")
    await_reason(besom, "limit of 1 trial at once")
    assert "3 at once" in besom("set e parallel=3 trials=5").out
    await_starts(besom, 3)
    assert "3 trials have begun" in besom("set trials=2", status=2).err
    besom("set parallel=1")
    release(besom, 1, 2)
    besom.await_trials(done=2, running=1)
    assert len(starts(besom)) == 3
    finish(besom, run)
    assert outcomes(besom) == [("done", 1)] * 5


def test_a_new_trial_timeout_holds_for_running_trials(besom):
    run = start_gated(besom, "--trials 1 --retries 0")
    await_starts(besom, 1)
    besom("set trial_timeout=0.1s")
    run.wait(1)
    assert "timed out" in besom.trials()[0]["error"]


def test_a_bad_command_is_explained_and_changes_nothing(besom):
    Gpus(besom, 2)
    run = start_gated(besom, "--trials 2")
    await_starts(besom, 1)
    for line, said in {
        "set": "KEY=VALUE",
        "set paralel=2": "parallel",
        "set seed=2": "cannot be set during a run",
        "set trials=9 parallel=many": "many",
        "set time=soon": "soon",
        "set nope trials=9": "nope",
        "gpu drain": "which GPUs",
        "gpu drain 0,5": "names no GPU",
        "gpu add 0 --now": "--now",
        "stop --trial 9": "trial 9 is neither running nor waiting",
    }.items():
        assert said in besom(line, status=2).err
    assert gpu_states(besom) == ["in use", "free"]
    finish(besom, run)
    assert outcomes(besom) == [("done", 1)] * 2
    assert "is running" in besom("set trials=9", status=2).err


def test_stop_ends_the_run_and_resume_runs_its_trials_again(besom):
    run = start_gated(besom, "--trials 3")
    release(besom, 1)
    await_starts(besom, 2)
    assert "has stopped" in besom("stop").out
    assert column(besom.trials(), "state")[:2] == ["done", "cancelled"]
    assert "was stopped" in run.wait().out
    finish(besom, besom.start("resume"))
    assert outcomes(besom) == [("done", 1), ("done", 2), ("done", 1)]


def test_a_stopped_trial_is_replaced_and_never_run_again(besom):
    run = start_gated(besom, "--trials 2")
    await_starts(besom, 1)
    besom("stop --trial 1")
    besom.await_trials(cancelled=1, running=1)  # a launch does not wait to be stored
    run.kill()
    finish(besom, besom.start("resume"))
    assert outcomes(besom) == [("cancelled", 1), ("done", 2), ("done", 1)]


def test_with_several_running_a_change_needs_a_name(besom):
    a, b = (start_gated(besom, f"--name {name} --trials 1") for name in "ab")
    await_starts(besom, 2)
    for line in ("stop", "set trials=2", "gpu drain 0"):
        assert "several experiments are running" in besom(line, status=2).err
    besom("stop b")
    b.wait(None)
    besom("set trials=2")
    finish(besom, a)
    assert outcomes(besom, "a") == [("done", 1)] * 2


def test_detach_prints_the_name_and_goes_on_with_a_log(besom):
    assert start_gated(besom, "--name e --trials 2 --detach").wait().out == "e\n"
    assert besom.status()["state"] == "running"
    besom.touch("go")
    besom.await_no_processes()
    assert outcomes(besom) == [("done", 1)] * 2
    assert "e finished" in "".join(besom.lines("besom-runs/e/besom.log"))


@pytest.mark.parametrize(
    ("flags", "status", "said"), [("--trials few", 2, "few"), ("--cpus 99999", 3, "CPUs")]
)
def test_detach_still_tells_of_mistakes(besom, flags, status, said):
    run = start_gated(besom, f"--detach {flags}").wait(status)
    assert said in run.err
    assert not run.out


def test_a_run_stopped_before_its_first_score_has_not_failed(besom):
    run = start_gated(besom, "--trials 2")
    await_starts(besom, 1)
    besom("stop")
    run.wait(None)
    assert besom.status()["state"] != "failed"
