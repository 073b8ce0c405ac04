"""besom.Searcher. tests/e2e/test_library.py runs this, with the library in reach."""

import copy
import itertools
import math
import pickle
import random
import re
import statistics
from concurrent.futures import ThreadPoolExecutor

import besom
import pytest
from besom import Searcher

KINDS = ["auto", "gp", "tpe", "cmaes", "sobol", "random"]
PLANE = {"x": "-5.0..5.0", "y": "-5.0..5.0"}
MIXED = {
    "lr": "log:1e-5..1e-1",
    "layers": range(2, 10, 2),
    "optimizer": ["adam", "sgd"],
    "momentum": {"range": "0.5..0.9:0.1", "when": "optimizer == 'sgd'"},
    "depth": [None, 1, 1.0, True, "1", "né 🙂"],
    "activation": [math.sin, math.cos],
    "amp": "on/off",
    "data": "mnist",
}


def bowl(params):
    return (params["x"] - 1) ** 2 + (params["y"] + 2) ** 2


def drive(searcher, count, function=bowl):
    """Returns the trials' parameters."""
    asked = []
    for trial in itertools.islice(searcher, count):
        searcher.tell(trial, function(trial.params))
        asked.append(trial.params)
    return asked


def test_values_have_their_types():
    asked = drive(Searcher(MIXED, search="random", seed=1), 80, lambda params: params["lr"])
    seen = {name: {repr(p[name]) for p in asked if name in p} for name in MIXED}
    assert all(type(p["lr"]) is float and 1e-5 <= p["lr"] <= 1e-1 for p in asked)
    assert seen["layers"] == {"2", "4", "6", "8"}
    assert seen["momentum"] == {"0.5", "0.6", "0.7", "0.8", "0.9"}
    assert seen["depth"] == set(map(repr, MIXED["depth"]))
    assert {p["activation"] for p in asked} == {math.sin, math.cos}
    assert (seen["amp"], seen["data"]) == ({"False", "True"}, {"'mnist'"})
    assert all(("momentum" in p) == (p["optimizer"] == "sgd") for p in asked)


@pytest.mark.parametrize(("search", "count"), [("auto", 20), ("tpe", 150), ("cmaes", 200)])
@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_closes_in(search, count, goal, sign):
    searcher = Searcher(PLANE, search=search, seed=1, **{goal: "score"})
    asked = drive(searcher, count, lambda params: {"score": sign * bowl(params), "note": "text"})
    assert statistics.quantiles(map(bowl, asked[count // 3 :]))[0] < 2  # by chance it is about 8


@pytest.mark.parametrize("search", [*KINDS, "grid"])
def test_a_finite_space_is_used_up_with_all_trials_outstanding(search):
    searcher = Searcher(
        {"a": "1..4", "b": [1, 2, 3]}, let={"both": "a + b"}, constraints="both < 7", search=search
    )
    trials = list(searcher)
    assert [trial.number for trial in trials] == list(range(1, 12))
    assert len({(t.params["a"], t.params["b"]) for t in trials} - {(4, 3)}) == 11
    for trial in reversed(trials):
        searcher.tell(trial.number, trial.params["a"])
    with pytest.raises(besom.Exhausted):
        searcher.ask()


def test_a_space_of_nothing_is_one_point():
    assert [trial.params for trial in Searcher({})] == [{}]


@pytest.mark.parametrize("failure", [None, math.nan, -math.inf])
def test_it_keeps_away_from_failures(failure):
    searcher = Searcher(PLANE, search="tpe", seed=2)
    asked = drive(searcher, 200, lambda params: failure if params["x"] < 0 else bowl(params))
    assert sum(params["x"] < 0 for params in asked[100:]) < 20


def test_several_objectives_lead_to_the_front():
    searcher = Searcher(PLANE, maximize="gain", minimize="cost", search="tpe", seed=1)
    assert searcher.objectives == ("cost", "gain")
    asked = drive(searcher, 200, lambda p: (p["x"] + p["y"] ** 2, p["x"] - p["y"] ** 2))[100:]
    assert statistics.median(abs(params["y"]) for params in asked) < 0.7
    assert statistics.pstdev(params["x"] for params in asked) > 1.5


def test_defaults_and_points_come_first():
    space = {"x": {"range": "1..9", "default": 7}, "f": [min, max]}
    first, second = drive(Searcher(space, points=[{"x": 2, "f": min}]), 2, lambda params: 1)
    assert (first["x"], second) == (7, {"x": 2, "f": min})


def test_a_copy_of_a_choice_is_never_taken_for_another():
    nets = [[width] * 30 for width in (16, 32)]  # too long for their labels to differ
    functions = [lambda: 1, lambda: 2]
    searcher = Searcher({"net": nets, "f": functions})
    assert searcher.add({"net": [32] * 30, "f": functions[1]}).params["net"] is nets[1]
    for net, f in [([64] * 30, functions[0]), (nets[0], lambda: 2)]:
        with pytest.raises(besom.Error, match="is not a choice"):
            searcher.add({"net": net, "f": f})


def test_earlier_results_teach_also_from_outside_the_range():
    places = itertools.product(range(-6, 7, 2), repeat=2)
    earlier = [(p, bowl(p)) for p in ({"x": x, "y": y} for x, y in places)]
    asked = drive(Searcher(PLANE, search="tpe", seed=1, earlier=earlier), 8)
    assert statistics.median(map(bowl, asked)) < 5


def test_earlier_and_added_points_are_not_suggested():
    space = {"x": "1..5", "data": "mnist", "y": {"range": "1..3", "when": "x > 9"}}
    searcher = Searcher(space, earlier=[({"x": 1}, 3.0), ({"x": 2}, None)])
    added = searcher.add({"x": 4, "y": 2})
    assert added == (1, {"x": 4, "data": "mnist"})
    searcher.tell(added, 1)
    assert sorted(trial.params["x"] for trial in searcher) == [2, 3, 5]


@pytest.mark.parametrize("search", KINDS)
def test_a_pickled_searcher_goes_on_as_the_original(search):
    def score(params):
        return None if params["layers"] == 8 else params["lr"]

    known = {"lr": 0.01, "layers": 2, "optimizer": "adam", "depth": 1.0, "amp": False}
    known["activation"] = math.cos
    searcher = Searcher(MIXED, search=search, earlier=[(known | {"lr": 0.5}, 0.5)])
    drive(searcher, 9, score)
    outstanding = [searcher.ask(), searcher.add(known)]
    assert repr(outstanding[1].params["depth"]) == "1.0"
    twins = [searcher, pickle.loads(pickle.dumps(copy.deepcopy(searcher)))]
    for twin, trial in itertools.product(twins, outstanding):
        twin.tell(pickle.loads(pickle.dumps(trial)), 0.3)
    assert drive(twins[0], 4, score) == drive(twins[1], 4, score), searcher.seed


def test_threads_share_a_searcher_or_have_their_own():
    shared = Searcher(PLANE, search="tpe")
    with ThreadPoolExecutor(4) as pool:
        asked = itertools.chain(*pool.map(drive, [shared] * 4, [100] * 4))
        own = list(pool.map(lambda _: drive(Searcher(PLANE, seed=1), 10), range(4)))
    assert len({tuple(params.values()) for params in asked}) == 400
    assert shared.ask().number == 401
    assert own == [drive(Searcher(PLANE, seed=1), 10)] * 4


@pytest.mark.parametrize(
    ("parameters", "options", "said"),
    [
        ({"x": "9..1"}, {}, "^the range '9..1' of 'x' runs backwards"),
        ({"x": []}, {}, "has 0 choices"),
        (PLANE, {"points": [1]}, "a point such as"),
        ({"x\0": "1..3"}, {}, "."),
        ({"\ud800": "1..3"}, {}, "."),
        ([1], {}, "expected a dictionary"),
        (PLANE, {"search": "tep"}, "did you mean 'tpe'"),
        (PLANE, {"search": "pbt"}, "checkpoints"),
        (PLANE, {"search": "grid"}, "give it a step"),
        (PLANE, {"seed": -1}, "whole number"),
        (PLANE, {"seed": object()}, "a setting is not"),
        (PLANE, {"constraints": "z > 1"}, "'z'"),
        (MIXED, {"constraints": "optimizer != 'sdg'"}, "did you mean 'sgd'"),
        (PLANE, {"minimize": list("abcdefghi")}, "more than 8"),
        (PLANE, {"earlier": [({"x": math.inf}, 1)]}, "inf is not a value of 'x'"),
    ],
)
def test_mistakes_in_a_space(parameters, options, said):
    with pytest.raises(besom.Error, match=said):
        Searcher(parameters, **options)


@pytest.mark.parametrize(
    ("method", "arguments", "said"),
    [
        ("tell", (1, 1), "has its result already"),
        ("tell", (3, 1), "no trial 3"),
        ("tell", (0, 1), "no trial 0"),
        ("tell", (2**32 + 2, 1), "no trial 4294967298"),
        ("tell", (2, "0.5"), "expected a number for 'loss'"),
        ("tell", (2, 10**400), "expected a number for 'loss'"),
        ("tell", (2, [1, 2]), "but got 2"),
        ("tell", (2, {"los": 1}), "has no 'loss'"),
        ("add", ({"x": 1},), "'act' (one of a, b) has no value"),
        ("add", ({"x": 1.5, "act": "a"},), "1.5 is not a value of 'x'"),
        ("add", ({"x": 1, "act": "c"},), "'c' is not a choice of 'act'"),
        ("add", ({"z": 1},), "no parameter 'z'"),
    ],
)
def test_a_mistake_in_a_call_changes_nothing(method, arguments, said):
    searcher = Searcher({"x": "1..9", "act": ["a", "b"]})
    searcher.tell(searcher.ask(), 1)
    second = searcher.ask()
    with pytest.raises(besom.Error, match=re.escape(said)):
        getattr(searcher, method)(*arguments)
    searcher.tell(second, 2)
    assert searcher.ask().number == 3


@pytest.mark.parametrize("objectives", ["a", "ab", "abc"])
@pytest.mark.parametrize("search", ["gp", "tpe", "cmaes"])
def test_wild_numbers_do_no_harm(search, objectives):
    rng = random.Random(1)
    wild = [0, 1, -1, 5e-324, 1.7e308, -1.7e308, 1e150, math.nan]
    space = {"x": "log:1e-9..1e9", "y": "-9..9", "z": ["a", "b", "c"]}

    def scores(_):
        return [rng.choice(wild) for _ in objectives]

    earlier = [({"x": x, "y": y}, scores(None)) for x, y in zip(wild, reversed(wild), strict=True)]
    searcher = Searcher(space, minimize=list(objectives), search=search, seed=1, earlier=earlier)
    for _ in range(4):
        searcher.tell(searcher.add({"x": 1, "y": 0, "z": "a"}), scores(None))
    asked = drive(searcher, 16 if search == "gp" else 60, scores)
    assert all(1e-9 <= params["x"] <= 1e9 and -9 <= params["y"] <= 9 for params in asked)
