"""What a script calls (`params`, `report`, `checkpoint_dir`, `trials`), and `load`."""

import json
from pathlib import Path

import pytest
from package import run_script, write_script
from support import column, sh

TRAINER = """
    for params in besom.trials(x=5, other="kept"):
        assert params.other == "kept" and params == besom.params(x=5, other="kept")
        assert not list(besom.checkpoint_dir().iterdir())
        (besom.checkpoint_dir() / "model").write_text(str(os.getpid()))
        print(besom.checkpoint_dir())
        besom.report(loss=params["x"] / 3)
"""


def test_a_script_runs_without_besom(besom):
    folder, report = run_script(besom, TRAINER).out.splitlines()
    assert report == f'[besom] {{"loss": {5 / 3}}}'
    assert not Path(folder).exists()


@pytest.mark.parametrize(("flag", "processes"), [("", 3), ("--reuse", 1)])
def test_the_same_script_runs_under_besom(besom, flag, processes):
    besom.run(f"--name e --search grid -p x=1..3 {flag}", write_script(besom, TRAINER))
    assert column(besom.trials(), "value") == [1 / 3, 2 / 3, 1]
    models = list(besom.folder.glob("besom-runs/e/trials/*/checkpoint/model"))
    assert len(models) == 3
    assert len({model.read_text() for model in models}) == processes


def test_a_worker_that_asks_outside_a_trial_is_told_how(besom):
    run = besom.run("--trials 1 --reuse", write_script(besom, "besom.params()"), status=1)
    assert "for params in besom.trials()" in run.err


def test_reports_are_taken_exactly(besom):
    metrics = {'a: {"b"=1}': 1e-300, "best é loss": -0.1 - 0.2, "args": 3, "10:00": 2**60}
    script = f"""
        import contextlib, io
        print("loss=9\\nEpoch 7/9 unfinished ", end="")
        besom.report(epoch=1, loss=0.1 + 0.2)
        with contextlib.redirect_stdout(io.StringIO()):
            besom.report({metrics!r}, val={{"acc": True}}, nan=float("nan"), absent=None)
            besom.report(loss=5e-324, epoch=2)
        print("loss=8")
    """
    besom.run("--trials 1", write_script(besom, script))
    (trial,) = besom.trials("--curves")
    assert trial["curve"] == [[1, 0.1 + 0.2], [2, 5e-324]]
    assert trial["metrics"] == metrics | {"loss": 5e-324, "epoch": 2, "val/acc": 1, "nan": None}


def test_what_cannot_be_reported_is_refused(besom):
    script = """
        for call in ["0.5", "loss='0.5'", "loss=[1, 2]", "{'x' * 300: 1}"]:
            try:
                eval(f"besom.report({call})")
            except besom.Error as error:
                print(error)
    """
    unnamed, text, many, long = run_script(besom, script).out.splitlines()
    assert "needs a name" in unnamed and "256 bytes" in long
    assert "'loss' must be one number" in text and "[1, 2]" in many


def test_importing_is_cheap(besom):
    script = """
        besom.report(loss=besom.params(x=1).x)
        print(*(name for name in sys.modules if name.startswith("besom")))
    """
    loaded = run_script(besom, script).out.splitlines()[-1].split()
    assert sorted(loaded) == ["besom", "besom._error", "besom._script"]


def test_any_program_can_say_why_it_failed(besom):
    script = """echo loss=1; [ {x} = 1 ] || echo '[besom] failed: "no\\u00a0luck"'"""
    besom.run("--search grid -p x=1,2", sh(script))
    assert column(besom.trials(), "error") == [None, "no\u00a0luck"]


def test_only_a_worker_that_offers_to_is_spared_its_folders(besom):
    loop = """
        while read -r line <&"$BESOM_TRIALS_FD"; do
            case $line in *'"x": 3'*) echo hello;; *'"x": 4'*) echo '[besom] {"a": 1}';; esac
            case $line in *'"x": 5'*) loss='"nan"';; *) loss=1;; esac
            echo '[besom] {"loss": '$loss'}'
        done"""
    offer = "echo '[besom] folders on demand'"
    for name, flags, start, kept in [
        ("spared", "", offer, "1345"),
        ("plain", "", "true", "123456"),
        ("saving", "--checkpoints", offer, "123456"),
    ]:
        besom.run(f"--name {name} --reuse --search grid -p x=1..6 {flags}", sh(start + loop))
        logs = besom.folder.glob(f"besom-runs/{name}/trials/*/output.log")
        assert "".join(sorted(log.parent.name for log in logs)) == kept
    assert besom("logs spared 1").out == besom("logs saving 1").out == '[besom] {"loss": 1}\n'
    assert besom("logs spared 2").out == ""
    assert besom("logs spared 4").out == '[besom] {"a": 1}\n[besom] {"loss": 1}\n'


def test_load_gives_what_the_commands_do(besom):
    script = "[ {x} != 7 ] && echo epoch=1 loss=50 size=1 && echo epoch=2 loss={x} size=-{x}"
    besom.run("--name two --minimize loss --minimize size --search grid -p x=1..30", sh(script))
    besom.run("--name none --trials 1", sh("exit 1"), status=1)
    source = """
        import pathlib
        two, none = besom.load("two"), besom.load()
        assert besom.load(pathlib.Path("besom-runs/two")).status == two.status
        assert (two.best.params.x, two.best.value, two.best.state) == (1, 1, "done")
        assert two.trials[1].values == {"loss": 2, "size": -2} and len(two.front) == 29
        assert two.trials[6].error == "exited with status 1" and two.trials[6].value is None
        assert two.curves()[3] == [(1, 50), (2, 3)] and two.curves("size")[3] == [(1, 1), (2, -3)]
        assert two.importance("size") == {"x": 1}
        assert two.best.log().startswith("epoch=1 loss=50") and two.best.checkpoint_dir.is_dir()
        assert none.name == "none" and none.front == []
        print(json.dumps([trial.json for trial in two.trials]), two, two.best, none, sep="\\n")
        for mistake in [lambda: none.best, lambda: besom.load("twoo"), lambda: two.curves("a")]:
            try:
                mistake()
            except besom.Error as error:
                print(error)
    """
    trials, *lines = run_script(besom, source).out.splitlines()
    assert json.loads(trials) == besom.trials("two")
    assert lines[:5] == [
        "<Experiment 'two', finished: 29 done, 1 failed",
        "  best: loss=1, size=-1 in trial 1",
        "  with: x=1>",
        "<Trial 1, done: loss=1, size=-1; x=1>",
        "<Experiment 'none', failed: 1 failed>",
    ]
    assert "has a score" in lines[5] and "did you mean 'two'" in lines[6]
    assert "it has loss, size" in lines[7]


@pytest.mark.heavy
def test_to_pandas_agrees_with_the_csv(besom):
    script = "[ {x} != 2 ] && echo loss=0.{x} size={x} more=nan"
    script += " && echo only{x}=1"
    besom.run("--minimize loss --minimize size --search grid -p x=1..3 -p y=a,b", sh(script))
    besom.write("all.csv", besom("trials --csv").out)
    source = """
        import pandas
        ours = besom.load().to_pandas()
        csv = pandas.read_csv("all.csv", index_col="id", parse_dates=["started", "ended"])
        assert (ours.ended - csv.ended).abs().max() < pandas.Timedelta("1s")
        assert list(ours) == list(csv), (list(ours), list(csv))
        loose = ["started", "ended", "seconds", "error"]
        pandas.testing.assert_frame_equal(ours.drop(columns=loose), csv.drop(columns=loose))
        assert ours.error.count() == 2
        besom._frame.BATCH_ROWS = 1  # so that columns come and go from batch to batch
        pandas.testing.assert_frame_equal(besom.load().to_pandas(), ours)
    """
    run_script(besom, source)
