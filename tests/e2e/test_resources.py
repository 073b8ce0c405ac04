"""Needs that follow from the parameters, and the room that is found for them."""

import contextlib
import json
import os
import re
from pathlib import Path

import pytest
from gates import await_reason, await_starts, finish, gated, outcomes, release, starts
from gpus import Gpus
from namespaces import mounted
from support import column, hold, python, require, sh

QUICK = sh("echo loss={trial}")
MIB = 1 << 20


def experiment(besom, command=QUICK, **keys):
    """Writes e.yaml. JSON is YAML."""
    besom.write("e.yaml", json.dumps({"command": command, "minimize": "loss"} | keys))


def points(besom):
    return sorted(tuple(params.values()) for params in column(besom.trials(), "params"))


def test_the_gpus_of_a_trial_follow_from_its_parameters(besom):
    Gpus(besom, 2)
    command = sh('echo "{width} $CUDA_VISIBLE_DEVICES" >>got; echo loss=1')
    rule = "2 if width > 512 else ceil(width / 1000) if width in [256, 512] else 0"
    experiment(besom, command, parameters={"width": [64, 512, 1024]}, resources={"gpus": rule})
    besom("run e.yaml -j 1")
    assert sorted(besom.lines("got")) == ["1024 0,1", "512 0", "64 "]


def test_when_and_constraints_shape_the_space(besom):
    parameters = {
        "kind": ["adam", "sgd"],
        "n": [1, 2],
        "m": {"choices": [1, 2], "when": "kind == 'sgd'"},
    }
    experiment(besom, parameters=parameters, constraints=["n + (m or 0) < 4"])
    besom("run e.yaml")
    assert points(besom) == [("adam", 1), ("adam", 2), ("sgd", 1, 1), ("sgd", 1, 2), ("sgd", 2, 1)]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"resources": {"cpus": "1 + wokers"}}, "workers"),
        ({"resources": {"cpus": "a"}, "let": {"a": "b + 1", "b": "a"}}, "a -> b -> a"),
        ({"resources": {"licences": 1}}, "capacity"),
        ({"resources": {"memory": 4}}, "4G"),
        ({"resources": {"gpus": 1.5}}, "whole"),
        ({"constraints": ["depth > 1"]}, "depth"),
    ],
)
def test_a_bad_rule_is_refused_at_load(besom, keys, said):
    experiment(besom, parameters={"workers": [1, 2]}, **keys)
    err = besom("run e.yaml", status=2).err
    assert "e.yaml:1" in err
    assert said in err
    assert os.listdir(besom.folder) == ["e.yaml"]


@pytest.mark.parametrize(
    ("needs", "capacity", "at_once", "said"),
    [
        ({"licences": 1}, {"licences": 2}, 2, "needs 1 of licences"),
        ({"cpus": 0.1}, {"cpus": 0.3}, 3, "needs 0.1 CPUs"),
        ({"memory": "10M"}, {"memory": "25M"}, 2, "needs 10 MB of memory"),
        ({"gpus": 1}, {"gpus": 2}, 2, "capacity allows 2 at once"),
        ({"seats": 1, "workers": {"count": 2, "seats": 1, "cpus": 0}}, {"seats": 8}, 2, "2 of 8"),
    ],
)
def test_capacity_bounds_what_runs_at_once(besom, needs, capacity, at_once, said):
    Gpus(besom, 4)
    resources = {"cpus": 0.01, "memory": "1M"} | needs
    experiment(besom, gated(), parameters={"x": "1..4"}, resources=resources, capacity=capacity)
    run = besom.start("run e.yaml -j 4")
    await_starts(besom, at_once)
    await_reason(besom, said)
    assert len(starts(besom)) == at_once
    finish(besom, run)


def test_a_trial_gets_all_its_bundles_or_none(besom):
    gpus = Gpus(besom, 3)
    gpus.occupy(2, pid=4242, bytes="20G")
    workers = {"count": 2, "gpus": 1, "cpus": 0.1}
    experiment(besom, gated(), resources={"gpus": 1, "cpus": 0.1, "workers": workers})
    run = besom.start("run e.yaml")
    await_reason(besom, "needs 3 GPUs")
    besom.run("--name other --gpus 2", QUICK)  # the waiting trial holds neither free GPU
    gpus.vacate(2, pid=4242)
    finish(besom, run)
    assert starts(besom) == [(1, "0,1,2")]


def test_plan_shows_a_scripts_own_rules_and_the_users_keys_win(besom):
    besom.write("train.py", "print('loss=1')")
    rules = """
        minimize: loss
        parameters: {loaders: [3]}
        capacity: {seats: 9}
        resources:
          cpus: {value: (1 + loaders) / 8, why: one for each loader}
          memory: {value: loaders * 16M, why: their buffers}
          workers:
            actors: {count: loaders, seats: 2, cpus: 0, why: they play}
    """
    besom.write("train.besom.yaml", rules)
    plan = besom("plan -- python3 train.py").out
    for said in ("train.besom.yaml", "0.5", "one for each loader", "48 MB", "buffers", "they play"):
        assert said in plan
    plan = besom("plan --cpus 0.25 -p loaders=2 -- python3 train.py").out
    assert "0.25" in plan
    assert "32 MB" in plan
    assert "one for each loader" not in plan
    assert "buffers" not in besom("plan --use none --minimize loss -- python3 train.py").out
    assert "buffers" in besom("plan --use train.besom.yaml -- true").out

    besom("run -- python3 train.py")
    besom.write("train.besom.yaml", "resources: {cpus: 99999}")
    besom("resume --trials 2")
    assert points(besom) == [(3,)]


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_space_of_which_no_point_fits_is_refused_at_once(besom, command):
    needs = {"resources": {"seats": "2 * n"}, "capacity": {"seats": 5}}
    experiment(besom, parameters={"n": "3..9"}, **needs)
    assert "needs 6 of seats, but capacity gives 5" in besom(f"{command} e.yaml", status=3).err
    assert os.listdir(besom.folder) == ["e.yaml"]


@pytest.mark.parametrize("search", ["grid", "random", "tpe"])
def test_points_that_cannot_fit_cost_nothing_and_are_counted(besom, search):
    needs = {"resources": {"seats": "1 if n % 5 == 0 else 9"}, "capacity": {"seats": 2}}
    experiment(besom, parameters={"n": "1..20"}, **needs)
    run = besom(f"run e.yaml --trials 4 --search {search} --seed 1")
    assert points(besom) == [(5,), (10,), (15,), (20,)]
    assert re.search(r"skipped: \d+ points? that cannot fit", run.out)


def test_a_big_trial_is_not_starved_by_small_ones(besom):
    resources = {"seats": "2 if n == 2 else 1", "cpus": 0.01, "memory": "1M"}
    keys = {"parameters": {"n": "1..30"}, "resources": resources, "capacity": {"seats": 2}}
    experiment(besom, gated(first="[ {n} = 1 ] || touch go-{trial}"), **keys)
    run = besom.start("run e.yaml --search grid -j 2")
    await_reason(besom, "room is being kept for trial 2")
    passed = len(starts(besom))
    assert 1 < passed < 9
    release(besom, 1)
    finish(besom, run)
    # The last one to overtake it may not have noted its start when they were counted.
    assert [trial for trial, _ in starts(besom)].index(2) in (passed, passed + 1)
    assert outcomes(besom) == [("done", 1)] * 30


def test_a_trials_threads_follow_its_cpus(besom):
    require(
        besom("plan --minimize loss --cpus 2 -- true", status=None).popen.returncode == 0,
        "there is one CPU",
    )
    experiment(
        besom,
        sh("echo {n} $OMP_NUM_THREADS >>got; echo loss=1"),
        parameters={"n": [0.5, 1, 2]},
        resources={"cpus": "n"},
    )
    besom("run e.yaml")
    assert sorted(besom.lines("got")) == ["0.5 1", "1 1", "2 2"]


@contextlib.contextmanager
def with_memory(besom, total_mib):
    """Yields a besom in a mock control group, and a function that sets how much of it is free."""
    with mounted(besom, "mount", "-t", "tmpfs", "none", at=Path("/sys/fs/cgroup")) as (inside, top):
        (top / "memory").mkdir()

        def put(version_2, version_1, size_mib):
            for path in (top / version_2, top / "memory" / version_1):
                (top / "draft").write_text(f"{size_mib * MIB}\n")
                (top / "draft").replace(path)

        def set_free(size_mib):
            put("memory.current", "memory.usage_in_bytes", total_mib - size_mib)

        put("memory.max", "memory.limit_in_bytes", total_mib)
        set_free(total_mib)
        yield inside, set_free


def test_no_trial_starts_until_the_memory_it_needs_is_free(besom):
    with with_memory(besom, 512) as (confined, set_free):
        assert "offers 512 MB" in confined.run("--memory 1G", QUICK, status=3).err
        set_free(100)
        run = confined.start_run("--memory 200M", QUICK)
        await_reason(confined, "needs 200 MB of memory: 100 MB is free")
        set_free(300)
        run.wait()


def test_without_memory_given_a_run_ramps_up(besom):
    with with_memory(besom, 512) as (confined, _):
        run = confined.start_run("-p x=1..3 -j 3", gated())
        await_starts(besom, 3)
        finish(besom, run)
    first, second, _ = sorted(column(besom.trials(), "started"))
    assert second - first > 0.1  # halving 8 GB takes several measurements; load only adds


def test_no_trial_starts_while_free_memory_is_below_what_others_peaked_at(besom):
    hog = python(f"""
        import os
        held = b"x" * (100 << 20)
        os.system("echo >>held; {hold("go")}")
        print("loss={{trial}}")
    """)
    with with_memory(besom, 512) as (confined, set_free):
        run = confined.start_run("-p x=1..2 --search grid", hog)
        besom.await_lines("held")
        set_free(50)
        await_reason(confined, "of memory, going by other trials")
        set_free(400)
        finish(besom, run)
    assert besom.trials()[0]["peak_memory"] > 100 * MIB
