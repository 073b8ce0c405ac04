"""Searchers and budgets."""

import pytest
from support import FOREVER, column, sh

SEARCHERS = ["random", "grid", "sobol", "tpe"]


@pytest.mark.parametrize("parallel", [1, 4, 20])
@pytest.mark.parametrize("search", SEARCHERS)
def test_a_small_space_is_tried_once_and_ends_the_run(besom, search, parallel):
    flags = f"--search {search} -j {parallel} --trials 20 -p a=x,y -p b=1..3"
    run = besom.run(flags, sh("echo loss={b}"))
    points = [(params["a"], params["b"]) for params in column(besom.trials(), "params")]
    assert sorted(points) == [(a, b) for a in "xy" for b in (1, 2, 3)]
    assert "space is used up" in run.out


@pytest.mark.parametrize("search", ["random", "sobol", "tpe"])
def test_the_seed_decides_the_run(besom, search):
    def points(seed):
        besom.run(f"--search {search} --seed {seed} --trials 15 -p x=0.0..1.0", sh("echo loss={x}"))
        return column(besom.trials(), "params")

    assert points(1) == points(1) != points(2)


def test_the_default_search_is_auto(besom):
    assert (
        besom("plan --json --minimize loss --trials 9 -p x=1..99 -- true").json["search"] == "auto"
    )


def test_a_finite_space_needs_no_budget(besom):
    besom.run("-p x=1..4", sh("echo loss={x}"))
    assert sorted(column(besom.trials(), "value")) == [1, 2, 3, 4]


def test_the_trial_budget_is_exact_in_parallel(besom):
    besom.run("-j 7 --trials 100 --search random -p x=0.0..1.0", sh("echo >>ran; echo loss={x}"))
    assert column(besom.trials(), "id") == list(range(1, 101))
    assert len(besom.lines("ran")) == 100


@pytest.mark.parametrize(("goal", "sign"), [("minimize", "-"), ("maximize", "")])
def test_reaching_the_target_ends_the_run(besom, goal, sign):
    run = besom.run(f"--{goal} m --target={sign}3 -p x=0.0..1.0", sh(f"echo m={sign}{{trial}}"))
    assert len(besom.trials()) == 3
    assert "reached the target" in run.out


def test_the_time_budget_cancels_what_is_running(besom):
    script = sh(f"[ {{trial}} = 1 ] || {FOREVER}; echo loss=1")
    run = besom.start_run("--time 1h -p x=0.0..1.0", script)
    besom.await_trials(done=1, running=1)
    besom("set time=2s")
    run.wait()
    assert column(besom.trials(), "state") == ["done", "cancelled"]
    assert "time budget of 2s is spent" in run.out
    assert besom.status()["elapsed"] >= 2


def test_a_time_budget_that_is_given_at_the_start_ends_the_run(besom):
    run = besom.run("--time 300ms -p x=0.0..1.0", sh(FOREVER), status=1)
    assert "time budget" in run.out + run.err
    assert besom.status()["elapsed"] >= 0.3


def test_resume_extends_a_finished_run(besom):
    besom.run("--trials 3 -p x=0.0..1.0", sh("echo loss={x}"))
    first = besom.trials()
    assert "nothing left to do" in besom("resume").err
    assert "give --trials 5" in besom("resume --trials 2", status=2).err
    besom("resume --trials 5")
    assert besom.trials()[:3] == first
    assert column(besom.trials(), "state") == ["done"] * 5
