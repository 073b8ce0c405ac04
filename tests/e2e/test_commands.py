"""The commands that plan a run and read its results."""

import csv
import io
import json
import os
import re
from pathlib import Path

import pytest
from support import FOREVER, column, python, sh


def test_version(besom):
    assert re.fullmatch(r"besom \d+\.\d+\.\d+\n", besom("--version").out)


def test_plan_takes_every_flag_of_run(besom):
    assert set(besom("--complete run -").out.split("\n")) <= set(
        besom("--complete plan -").out.split("\n")
    )


def test_a_tuner_that_kept_no_log_is_not_shown_as_silent(besom):
    besom.run("", sh("echo loss=1"))
    assert "kept no log" in besom("logs tuner", status=1).err


def test_list_names_every_experiment_that_it_cannot_read(besom):
    for name in ("first", "second", "whole"):
        besom.run(f"--name {name}", sh("echo loss=1"))
    for name in ("first", "second"):
        besom.write(f"besom-runs/{name}/results.db", "not a database" * 100)
    listed = besom("list", status=1)
    assert "whole" in listed.out and "first" in listed.err and "second" in listed.err


def test_plan_shows_the_commands_that_run_would_run_and_makes_nothing(besom):
    flags = "--minimize loss --seed 3 --search random --trials 3 -p lr=log:1e-5..1e-1"
    command = sh('echo "$1" >>ran; echo loss=1')
    plan = besom(f"plan {flags} --", *command)
    assert not os.listdir(besom.folder)
    besom.run(flags, command)
    assert re.findall(r"--lr=\S+", plan.out) == besom.lines("ran")


def test_reading_commands_agree(besom):
    besom.run("--name e --search grid -p x=1..4", sh("echo epoch=1 loss=0.{x}; [ {x} != 1 ]"))
    best = besom("best --json").json
    assert best.pop("started") <= best.pop("ended")
    assert best.pop("peak_memory") > 0 and best.pop("peak_gpu_memory") is None
    assert best == {
        "gpus": [],
        "host": None,
        "earlier_attempts": [],
        "id": best["id"],
        "state": "done",
        "params": {"x": 2},
        "value": 0.2,
        "metrics": {"epoch": 1, "loss": 0.2},
        "reports": 1,
        "attempts": 1,
        "error": None,
    }
    assert column(besom.trials("--top 2"), "value") == [0.2, 0.3]
    assert column(besom.trials("--state failed"), "params") == [{"x": 1}]
    assert besom("list --json").json_lines == [besom.status()]
    assert besom("logs best").out == "epoch=1 loss=0.2\n"
    assert besom("logs best --json").json == {"trial": best["id"], "line": "epoch=1 loss=0.2"}
    assert "3 done, 1 failed" in besom("status").out
    assert re.search(r"^e +finished +4 +loss=0\.2 ", besom("list").out, re.M)
    table = [line.split() for line in besom("trials").out.splitlines()]
    assert table[0][:4] == ["trial", "state", "loss", "x"]
    assert table[best["id"]][:4] == [str(best["id"]), "done", "0.2", "2"]


def test_run_never_overwrites_and_the_newest_is_the_default(besom):
    besom.run("--name zebra", sh("echo loss=1"))
    assert "zebra" in besom.run("--name zebra", sh("echo loss=9"), status=2).err
    besom.run("--name ant", sh("echo loss=2"))
    assert column(besom("list --json").json_lines, "name") == ["zebra", "ant"]
    assert besom("best --json").json["value"] == 2
    assert besom("best zebra --json").json["value"] == 1
    assert "did you mean 'zebra'" in besom("best zebr", status=2).err


def test_advice_names_its_experiment_since_the_newest_may_be_another(besom):
    tuner = besom.start_run("--name old", sh(FOREVER))
    besom.await_trials(running=1)
    besom.run("--name new", sh("echo loss=1"))
    assert "`besom resume old`" in besom("stop").out
    tuner.wait(None)
    assert "`besom resume old`" in besom("set old trials=2", status=2).err
    assert "`besom trials old`" in besom("best old", status=1).err


def test_runs_that_start_together_get_names_of_their_own(besom):
    for tuner in [besom.start_run("", sh("echo loss=1")) for _ in range(4)]:
        tuner.wait()
    assert column(besom("list --json").json_lines, "state") == ["finished"] * 4


def test_besom_home_may_be_any_path(besom):
    home = besom.root / "it's 100% #1?/ü"
    away = besom.but(BESOM_HOME=str(home))
    away.run("--name e", sh("echo loss=1"))
    assert away.status()["folder"] == str(home / "e")
    assert not os.listdir(besom.folder)


def test_csv_opens_safely_in_a_spreadsheet(besom):
    formulas = ["=1+1", "+a", "-a", "@SUM(A1)", "\t=1", " =1"]
    texts = ['a,"b"', "two\nlines", "a;b"]
    besom.write("e.yaml", json.dumps({"parameters": {"v": [*formulas, *texts, -3]}}))
    besom.run("e.yaml", sh("echo loss=-1"))
    rows = list(csv.DictReader(io.StringIO(besom("trials --csv").out)))
    assert set(column(rows, "params.v")) == {*(f"'{text}" for text in formulas), *texts, "-3"}
    assert set(column(rows, "value")) == {"-1"}


@pytest.mark.parametrize("form", ["flags", "none"])
def test_the_best_command_can_be_pasted_anywhere(besom, form):
    besom.write(
        "train.py",
        """
        import json, os, sys
        open(sys.argv[1] + "/model", "x")
        print(sys.argv[2:] or json.loads(os.environ["BESOM_PARAMS"]), "\\nloss=1")
        """,
    )
    command = [*python("exec(open('train.py').read())"), "{checkpoint_dir}"]
    besom.run(f"""--pass {form} --trials 2 -p lr=0.1..0.9 -p "note=it's $HOME *" """, command)
    away = besom.but(folder=besom.root, BESOM_HOME=str(besom.folder / "besom-runs"))
    line = away("best --command").out
    assert away("best").out.endswith(line)
    assert away.spawn("sh", "-c", line).wait().out == besom("logs best").out


def test_output_that_cannot_be_written_is_an_error(besom):
    besom.run("", sh("echo loss=1"))
    with open("/dev/full", "w") as full:
        besom.start("trials --csv", stdout=full).wait(1)


@pytest.mark.heavy
def test_the_digits_example_runs(besom):
    example = Path(__file__).parents[2] / "examples/digits"
    there = besom.but(folder=example, BESOM_HOME=str(besom.folder / "besom-runs"))
    there("run digits.yaml --trials 3 --time 1h --seed 1 -p epochs=5")
    trials = besom.trials("digits")
    assert column(trials, "state") == ["done"] * 3
    assert column(trials, "reports") == [5] * 3
    assert trials[0]["params"]["hidden"] == 100
