"""Stopping poor trials early, with scripts that know nothing of it."""

import pytest
from support import FOREVER, column, hold, sh, wait_until

# The first point is the best, and each later one is worse.
RISING = "-p x=1..12 --search grid"


def curve(line="epoch=$i loss={x}", steps=9, stall="[ {x} -gt 6 -a $i = 8 ]"):
    """The worse half never end by themselves, so no test depends on how soon a signal comes."""
    step = f'if {stall}; then {FOREVER}; fi; echo "{line}"; sleep 0.01'
    return sh(f"for i in $(seq {steps}); do {step}; done")


@pytest.mark.parametrize("rule", ["asha", "median", "auto"])
def test_poor_trials_are_pruned_and_count_against_the_budget(besom, rule):
    run = besom.run(f"{RISING} --stopping {rule}", curve())
    trials = besom.trials()
    assert column(trials, "state")[6:] == ["pruned"] * 6
    assert column(trials, "value") == list(range(1, 13))
    assert column(trials, "error") == [None] * 12
    assert besom("best --json").json["state"] == "done"
    assert "\nstopping: " in run.err
    assert "stopping early saved about" in run.out


@pytest.mark.parametrize("search", ["auto", "random", "sobol", "tpe", "gp", "cmaes"])
def test_any_searcher_goes_with_stopping(besom, search):
    """Which of the others are stopped in time is a race. The last, the worst, waits for it."""
    line = "epoch=$i loss=$([ {trial} = 20 ] && echo 9 || echo {x})"
    script = curve(line, stall="[ {trial} = 20 -a $i = 8 ]")
    flags = f"-p x=0.0..1.0 -p y=0.0..1.0 --pass none --trials 20 -j 3 --seed 1 --search {search}"
    besom.run(f"{flags} --stopping asha", script)
    counts = besom.status()["trials"]
    assert counts["done"] + counts["pruned"] == 20
    assert besom.trials()[-1]["state"] == "pruned"


@pytest.mark.parametrize(
    ("line", "flags", "steps"),
    [
        ("loss={x}", "--min-step 3", [1, 2, 3]),
        ("step=${i}00 loss={x}", "--min-step 300", [100, 200, 300]),
        ("epoch=1 tokens=${i}000 loss={x}", "--step tokens --min-step 3000", [1000, 2000, 3000]),
        ("epoch=$i loss=99\nepoch=$i loss={x}", "--min-step 3", [1, 2, 3]),
    ],
)
def test_progress_is_the_script_s_own_counter(besom, line, flags, steps):
    stall = "[ {x} -gt 1 -a $i = 4 ]"
    besom.run(f"-p x=1..3 --search grid --stopping asha {flags}", curve(line, stall=stall))
    last = besom.trials("--curves")[-1]
    assert last["state"] == "pruned"
    assert last["curve"] == [[step, 3] for step in steps]


def test_a_trial_on_the_front_goes_on(besom):
    line = "epoch=$i loss={x} size=$(( {x} > 6 ? 99 : 7 - {x} ))"
    besom.run(f"{RISING} --minimize loss --minimize size --stopping asha", curve(line))
    assert column(besom.trials(), "state") == ["done"] * 6 + ["pruned"] * 6


def test_a_trial_that_diverges_is_stopped_and_sets_no_cut_off(besom):
    script = f"""
        for i in 1 2 3 4; do
            if [ {{x}} = 1 -a $i = 3 ]; then echo epoch=3 loss=nan; {FOREVER}; fi
            echo epoch=$i loss=$(( {{x}} == 1 ? 5 : 9 )); sleep 0.01
        done"""
    besom.run("-p x=1..2 --search grid --stopping asha --min-step 3", sh(script))
    first, second = besom.trials()
    assert (first["state"], first["error"]) == ("failed", "'loss' ended on nan")
    assert second["state"] == "done"


def test_stopping_is_off_unless_asked_for_and_the_summary_says_what_it_would_save(besom):
    run = besom.run("-p x=1..30 --search grid", sh("seq -f 'epoch=%g loss={x}' 30"))
    assert set(column(besom.trials(), "state")) == {"done"}
    assert "`--stopping auto` would have saved about" in run.out
    assert "kept the best trial" in run.out
    curveless = besom.run("-p x=1..30 --search grid", sh("echo loss={x}"))
    assert "stopping" not in curveless.out.replace(str(besom.root), "")  # named after this test


def test_a_script_that_reports_only_at_its_end_is_told_so(besom):
    run = besom.run("-p x=1..5 --stopping auto", sh("echo loss={x}"))
    assert "no trial could be stopped early" in run.out


def test_a_pruned_trial_is_the_best_only_while_none_is_done(besom):
    script = f"""
        [ {{x}} = 1 ] || {{ {hold("second")}; }}
        seq -f 'epoch=%g loss={{x}}' 3; {hold("go")}; exit 1"""
    tuner = besom.start_run("-p x=1..2 --search grid -j 2 --stopping asha --min-step 3", sh(script))
    wait_until(lambda: besom("trials --json", status=None).out.count('"reports": 3'), "the first")
    besom.touch("second")
    besom.await_trials(pruned=1)
    besom.touch("go")
    assert "which was cut short" in tuner.wait().out
    assert besom("best --json").json["id"] == 2


def test_the_rule_remembers_across_a_resume(besom):
    stall = "[ {x} -gt 1 -a $i = 4 ]"
    besom.run(f"{RISING} --trials 1 --stopping asha --min-step 3", curve(stall=stall))
    besom("resume --trials 2")
    assert column(besom.trials(), "state") == ["done", "pruned"]


def test_an_objective_with_no_curve_is_said_to_hold_stopping_back(besom):
    script = f"seq -f 'epoch=%g loss={{x}}' 9; {hold('go')}; echo size={{x}}"
    notice = "no trial is stopped early before it has printed 'size'"
    flags = "-p x=1..2 -j 2 --minimize loss --minimize size --stopping asha"
    tuner = besom.start_run(flags, sh(script))
    wait_until(lambda: besom("trials --json", status=None).out.count('"reports": 9') == 2, "both")
    besom.touch("go")
    assert tuner.wait().err.count(notice) == 1
