"""Several objectives, repeats, given points, earlier experiments and importance."""

import csv
import statistics

import pytest
from support import column, hold, python, sh

BOWL = sh("awk 'BEGIN { print \"loss=\" ({x} - 0.3) ^ 2 }'")


def values_of(trials, name):
    return [trial["params"][name] for trial in trials]


def test_best_is_the_pareto_front(besom):
    table = (
        "1) echo a=1 b=1;; 2) echo a=2 b=5;; 3) echo a=3 b=4;; 4) echo a=4 b=9;; 5) echo a=2 b=5"
    )
    run = besom.run(
        "--minimize a --maximize b -p x=1..5 --search grid", sh(f"case {{x}} in {table};; esac")
    )
    assert "the Pareto front has 3 points" in run.out
    front = besom("best --json").json_lines
    assert column(front, "id") == [1, 2, 4]
    assert front[1]["values"] == {"a": 2, "b": 5}
    assert len(besom("best --command").out.splitlines()) == 3
    rows = list(csv.DictReader(besom("trials --csv").out.splitlines()))
    assert (rows[3]["value"], rows[3]["values.b"]) == ("4", "9")
    assert besom("trials --curves").json_lines[3]["curve of b"] == [[1, 9]]


def test_a_long_run_keeps_its_whole_front(besom):
    script = "echo a=$(({x} * 7 % 41)) b=$(({x} * 7 % 41 - {x} % 2 * 5))"
    besom.run("--minimize a --maximize b -p x=1..40 --search grid", sh(script))
    pairs = sorted((trial["value"], trial["values"]["b"]) for trial in besom.trials())
    unbeaten = [a for i, (a, b) in enumerate(pairs) if all(b > other for _, other in pairs[:i])]
    assert len(unbeaten) > 16
    assert column(besom("best --json").json_lines, "value") == unbeaten


def test_a_trial_must_print_every_objective(besom):
    run = besom.run("--minimize a --maximize acc -p x=1..9", sh("echo a={x} accc=1"), status=1)
    assert "printed no 'acc'" in run.err
    assert "did you mean 'accc'" in run.err


def test_each_objective_has_its_own_pattern(besom):
    flags = r"--minimize a --minimize b --pattern 'b=took (\d+)'"
    besom.run(flags, sh("echo a=1; echo took 7"))
    assert besom("best --json").json["values"] == {"a": 1, "b": 7}


@pytest.mark.parametrize("parallel", [1, 4])
def test_a_point_is_scored_by_the_mean_of_its_repeats(besom, parallel):
    # Point 1 holds the best single trial, and point 2 the best mean.
    script = sh(
        "echo {seed} >>seeds; "
        "case {trial} in 1) echo loss=0;; 2|3) echo loss=9;; *) echo loss={trial};; esac"
    )
    run = besom.run(f"-j {parallel} --repeats 3 -p x=1..3 --search grid --pass none", script)
    assert "the mean of trials 4-6" in run.out
    assert values_of(besom.trials(), "x") == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert len(set(besom.lines("seeds"))) == 9
    best = besom("best --json").json
    assert (best["params"], best["value"], best["repeats"]) == ({"x": 2}, 5, 3)
    assert besom.status()["best"] == best


def test_a_point_with_a_failed_repeat_has_no_score(besom):
    besom.run(
        "--repeats 2 -p x=1..2 --search grid", sh(": {seed}; echo loss={x}; [ {trial} != 2 ]")
    )
    assert besom("best --json").json["params"] == {"x": 2}


def test_the_target_goes_by_the_mean(besom):
    script = sh(": {seed} {x}; case {trial} in 2) echo loss=9;; *) echo loss=0;; esac")
    besom.run("--repeats 2 --target 1 -p x=1..9", script)
    assert column(besom.trials("--state done"), "id") == [1, 2, 3, 4]


def test_repeats_go_on_after_a_crash_as_if_there_had_been_none(besom):
    flags = "--repeats 2 --trials 30 --seed 5 -p x=0.0..1.0"
    score = "awk 'BEGIN { print \"loss=\" ({x} - 0.3) ^ 2 + {seed} % 2 / 100 }'"
    besom.run(f"--name whole {flags}", sh(score))
    tuner = besom.start_run(
        f"--name broken {flags}", sh(f"[ {{trial}} != 24 ] || {hold('go')}; {score}")
    )
    besom.await_trials("broken", done=23)
    tuner.kill()
    besom.touch("go")
    besom("resume broken")
    assert column(besom.trials("broken"), "params") == column(besom.trials("whole"), "params")


@pytest.mark.parametrize(
    ("flags", "script", "said"),
    [
        ("--repeats 3", "echo", "put {seed} in the command"),
        ("--repeats 3 -p seed=1..3", "echo {seed}", "no parameter of that name"),
        ("--repeats 3 --trials 2", "echo {seed}", "each repeat is a trial"),
        ("--minimize a --minimize b --target 1", "echo", "a single objective"),
        (r"--minimize a --minimize b --pattern '(\d+)'", "echo", "say which this is for"),
        ("--minimize a --minimize b --score best", "echo", "at different steps"),
        ("--from nothing", "echo", "--from: there are no experiments"),
    ],
)
def test_mistakes(besom, flags, script, said):
    assert said in besom.run(flags, sh(script), status=2).err
    assert not (besom.folder / "besom-runs").exists()


POINTS = """
    command: [sh, -c, "echo loss={x}"]
    minimize: loss
    pass: none
    parallel: 1
    budget: {trials: 5}
    constraints: [x != 50]
    parameters: {x: {range: 1..99, default: 7}, act: {choices: [relu, tanh], default: tanh}}
    points: """


def test_given_points_follow_the_defaults(besom):
    besom.write("e.yaml", POINTS + "[{x: 90, act: relu}, {x: 7}, {x: 80}]")
    besom("run e.yaml")
    first = [(t["params"]["x"], t["params"]["act"]) for t in besom.trials()[:3]]
    assert first == [(7, "tanh"), (90, "relu"), (80, "tanh")]


@pytest.mark.parametrize(
    ("points", "said"),
    [
        ("[{x: 100}]", "e.yaml:9:14: the value '100' is not a value of 'x'"),
        ("[{atc: relu}]", "did you mean 'act'"),
        ("[{x: 50}]", "breaks a constraint"),
        ("{x: 1}", "expected a list"),
    ],
)
def test_a_bad_point_is_refused(besom, points, said):
    besom.write("e.yaml", POINTS + points)
    assert said in besom("run e.yaml", status=2).err


def test_earlier_results_are_not_tried_again_but_for_the_best(besom):
    besom.run("--name old -p x=1..6", sh("echo loss={x}"))
    run = besom.run("--name new --from old -p x=3..9", sh("echo loss={x}"))
    assert "learning from 6 results of old" in run.err
    first, *others = values_of(besom.trials("new"), "x")
    assert (first, sorted(others)) == (3, [7, 8, 9])


@pytest.mark.parametrize("search", ["tpe", "gp", "cmaes"])
def test_earlier_results_guide_the_search_in_a_changed_space(besom, search):
    besom.run("--name old --search sobol --trials 40 --seed 1 -p x=0.0..1.0", BOWL)
    flags = f"--search {search} --trials 6 --seed 1 -p x=0.1..2.0 -p extra=a,b --pass none"
    besom.run(f"--name new --from old {flags}", BOWL)
    assert statistics.median(abs(x - 0.3) for x in values_of(besom.trials("new"), "x")) < 0.15


def test_a_resume_needs_no_earlier_experiment(besom):
    besom.run("--name old --trials 12 -p x=0.0..1.0", BOWL)
    besom.run("--name whole --from old --seed 2 --trials 6 -p x=0.0..1.0", BOWL)
    besom.run("--name split --from old --seed 2 --trials 3 -p x=0.0..1.0", BOWL)
    besom.spawn("rm", "-r", "besom-runs/old").wait()
    besom("resume split --trials 6")
    assert column(besom.trials("split"), "params") == column(besom.trials("whole"), "params")


def test_another_objective_is_taken_from_what_was_printed(besom):
    besom.run("--name old -p x=1..5", sh("echo loss={x} acc={x}"))
    besom.run("--name new --from old --maximize acc --trials 1 -p x=1..9", sh("echo acc={x}"))
    assert values_of(besom.trials("new"), "x") == [5]
    said = besom.run("--from old --maximize f1 -p x=1..9", sh("echo f1={x}"), status=2).err
    assert "no done trial that printed 'f1'" in said


def test_importance_tells_what_matters(besom):
    script = sh("awk 'BEGIN { print \"loss=\" 10 * {big} + 2 * {small} }' # {idle}")
    ranges = "-p idle=0.0..1.0 -p small=0.0..1.0 -p big=0.0..1.0 -p fixed=3 --pass none"
    besom.run(f"--trials 5 --seed 1 --search random {ranges}", script)
    assert "run more trials" in besom("importance", status=1).err
    besom("resume --trials 100")
    report = besom("importance --json").json
    assert list(report["importance"]) == ["big", "small", "idle"]
    assert report["importance"]["big"] > 0.7 and report["fit"] > 0.7
    assert besom("importance").out.splitlines()[1].split()[0] == "big"


def test_the_summary_says_when_the_best_lies_at_an_edge(besom):
    script = python("import sys; x, y = map(int, sys.argv[1:3]); print('loss =', abs(y - 2) - x)")
    run = besom.run("-p x=1..4 -p y=1..4 --search grid", [*script, "{x}", "{y}"])
    assert "the best x lies at the high edge" in run.out
    assert "the best y" not in run.out


def test_an_edge_of_what_does_not_matter_goes_unmentioned(besom):
    run = besom.run("-p idle=1..4 -p x=1..9 --search grid", sh(": {idle}; echo loss={x}"))
    assert "the best x lies at the low edge" in run.out
    assert "the best idle" not in run.out


@pytest.mark.parametrize(
    "flags", ["-p x=0..9", "-p x=0,1,2,4", "--maximize loss -p x=0.5..1.0:0.1"]
)
def test_an_edge_that_cannot_be_widened_goes_unmentioned(besom, flags):
    assert "edge" not in besom.run(f"{flags} --search grid", sh("echo loss={x}")).out.split()


def test_one_bad_point_neither_ends_the_run_nor_spends_all_its_repeats(besom):
    besom.run("--repeats 4 -p x=1..2 --search grid", sh(": {seed}; [ {x} = 2 ] && echo loss=1"))
    assert column(besom.trials(), "state") == ["failed"] + ["cancelled"] * 3 + ["done"] * 4
    besom("resume")
    assert len(besom.trials("--state cancelled")) == 3


@pytest.mark.parametrize("change", ["--repeats 2", "--score best"])
def test_points_are_tried_again_when_they_are_scored_another_way(besom, change):
    script = sh(": {seed}; echo loss={x}")
    besom.run("--name old -p x=1..4", script)
    besom.run(f"--name new --from old {change} -p x=1..4", script)
    assert set(values_of(besom.trials("new"), "x")) == {1, 2, 3, 4}


@pytest.mark.parametrize("objective", ["acc", "f1"])
def test_the_best_by_another_objective_is_not_taken_for_this_ones(besom, objective):
    script = sh("echo acc=-{x} f1=-{x}; echo acc={x} f1={x}")
    besom.run("--name old --score best --minimize acc -p x=1..3", script)
    besom.run(f"--name new --from old --score best --maximize {objective} -p x=1..3", script)
    first, *others = values_of(besom.trials("new"), "x")
    assert (first, sorted(others)) == (3, [1, 2])


def test_the_best_earlier_point_that_is_allowed_runs_and_so_do_listed_ones(besom):
    besom.run("--name old -p x=1..9", sh("echo loss={x}"))
    besom.write("e.yaml", "{constraints: [x > 1], points: [{x: 7}]}")
    besom.run("e.yaml --name new --from old -p x=1..10", sh("echo loss={x}"))
    assert values_of(besom.trials("new"), "x") == [7, 2, 10]
