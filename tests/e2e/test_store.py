"""Results stay sound: under readers, on a full disk, and seen from elsewhere."""

import contextlib
import shutil
import sqlite3
import subprocess

import pytest
from namespaces import mounted, on_host
from support import column, hold, require, sh, strict_json, wait_until

READERS = ["list", "status", "trials", "trials --csv", "trials --curves", "best", "logs 1"]
# Its curve takes more room than the store could win back by tidying itself.
THIRD_TRIAL = f"{hold('go')}; seq -f loss=%g.1 9999"
THIRD_WAITS = sh(f"case {{trial}} in 3) {THIRD_TRIAL};; esac; echo loss={{trial}}")


def start_held(besom):
    """Two trials of five are done, and the third waits for the file `go`."""
    tuner = besom.start_run("--name e --trials 5 -p x=1..99", THIRD_WAITS)
    besom.await_trials(done=2, running=1)
    return tuner


def test_readers_see_a_consistent_run_while_it_is_written(besom):
    tuner = besom.start_run("-j 2 --time 1h --search random -p x=1..9999999", sh("echo loss={x}"))
    tuner.await_err(" done ")
    for reader in READERS:
        besom(reader)
        trials = besom.trials()
        assert column(trials, "id") == list(range(1, len(trials) + 1))
        assert all(t["value"] == t["params"]["x"] for t in trials if t["state"] == "done")
    assert besom.status()["pid"] == tuner.pid
    tuner.interrupt()
    tuner.wait(130)


def test_a_slow_reader_of_a_crashed_run_keeps_its_view_through_a_resume(besom):
    script = f"seq -f loss=%g.{{x}} 2000; [ {{trial}} != 12 ] || {hold('go')}"
    tuner = besom.start_run("--trials 24 --search random -p x=1..999", sh(script))
    besom.await_trials(done=11, running=1)
    tuner.kill()
    before = besom.trials("--curves")
    with besom.start("trials --json --curves", stdout=subprocess.PIPE).popen as reader:
        first = reader.stdout.readline()
        besom.touch("go")
        besom("resume")
        lines = [first, *reader.stdout]
    assert reader.returncode == 0
    assert [strict_json(line) for line in lines] == before


def test_a_store_of_a_later_format_is_refused_untouched(besom):
    besom.run("--name e", sh("echo loss=1"))
    path = besom.folder / "besom-runs/e/results.db"
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    for command in [*READERS, "resume"]:
        assert "has format 99" in besom(command, status=1).err
    assert path.read_bytes() == before


def test_a_damaged_store_hides_no_other(besom):
    for name in ("bad", "good"):
        besom.run(f"--name {name}", sh("echo loss=1"))
    besom.write("besom-runs/bad/results.db", "not a database " * 99)
    listing = besom("list --json", status=1)
    assert column(listing.json_lines, "name") == ["good"]
    assert "bad/results.db" in listing.err


@pytest.mark.parametrize(
    "harm", ["ALTER TABLE trials ADD other", "DROP TABLE curves", "DELETE FROM experiment", "cut"]
)
def test_a_damaged_store_is_called_so_before_any_trial_runs(besom, harm):
    besom.run("--name e --trials 1 -p x=1..9", sh("echo >>ran; echo loss=1"))
    path = besom.folder / "besom-runs/e/results.db"
    if harm == "cut":
        path.write_bytes(path.read_bytes()[:5000])
    else:
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(harm)
    assert ".db is damaged (" in besom("resume --trials 2", status=1).err
    assert len(besom.lines("ran")) == 1


@pytest.fixture
def small_disk(besom):
    """A besom whose experiments are on a disk of 4 MB, and that disk."""
    tmpfs = ["mount", "-t", "tmpfs", "-o", "size=4m", "none"]
    with mounted(besom, *tmpfs, at=besom.folder / "besom-runs") as disk:
        yield disk


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(5 << 20))


def test_a_run_waits_out_a_full_disk(small_disk):
    besom, disk = small_disk
    script = f"case {{trial}} in 1) {hold('end')};; 3) {THIRD_TRIAL};; esac; echo loss={{trial}}"
    tuner = besom.start_run("-j 2 --trials 8 -p x=1..99", sh(script))
    besom.await_trials(done=1, running=2)
    fill(disk)
    besom.touch("go")
    tuner.await_err("disk is full")
    assert "trial 3 done" not in tuner.err
    assert column(besom.trials("--state done"), "id") == [2]

    (disk / "ballast").unlink()
    besom.touch("end")
    tuner.wait()
    assert column(besom.trials(), "value") == list(range(1, 9))


def test_a_disk_that_stays_full_fails_the_run_and_it_resumes_later(small_disk):
    besom, disk = small_disk
    tuner = start_held(besom)
    fill(disk)
    besom.touch("go")
    assert "disk is full" in tuner.wait(1).err
    assert "besom resume e" in tuner.err
    assert column(besom.trials("--state done"), "value") == [1, 2]

    (disk / "ballast").unlink()
    besom("resume")
    assert column(besom.trials(), "value") == [1, 2, 3, 4, 5]


def test_a_run_that_cannot_begin_on_a_full_disk_leaves_nothing(small_disk):
    besom, disk = small_disk
    fill(disk)
    assert "No space left" in besom.run("", sh("echo loss=1"), status=1).err
    assert [path.name for path in disk.iterdir()] == ["ballast"]


@pytest.mark.parametrize("has_crashed", [False, True], ids=["finished", "crashed"])
def test_a_read_only_folder_can_be_read(besom, has_crashed):
    tuner = start_held(besom)
    if has_crashed:
        tuner.kill()
    besom.touch("go")
    tuner.wait(None)
    home = besom.folder / "besom-runs"
    with mounted(besom, "mount", "--bind", "-o", "ro", home, at=home) as (reader, _):
        for command in READERS:
            reader(command)
        assert len(reader.trials("--state done")) == (2 if has_crashed else 5)
        assert "Read-only" in reader("resume --trials 9", status=1).err
        assert "Read-only" in reader.run("", ["true"], status=1).err


@pytest.fixture(params=["bind", pytest.param("fuse", marks=pytest.mark.heavy)])
def elsewhere(besom, request):
    """A besom on another host. Through FUSE it shares neither locks nor mapped memory."""
    mount = ["mount", "--bind"]
    if request.param == "fuse":
        require(shutil.which("bindfs"), "bindfs is not installed")
        mount = ["bindfs", "--no-allow-other", "-o", "attr_timeout=0,entry_timeout=0"]
    home, remote = besom.folder / "besom-runs", besom.root / "remote"
    home.mkdir()
    with mounted(besom, *mount, home, at=remote) as (inside, _):
        yield on_host(inside, "elsewhere").but(BESOM_HOME=str(remote))


def test_another_host_can_read_a_run_but_not_drive_it(besom, elsewhere):
    tuner = start_held(besom)
    elsewhere.await_trials(done=2, running=1)
    for command in READERS:
        elsewhere(command)
    assert elsewhere.status()["state"] == "running"
    assert f"process {tuner.pid}" in elsewhere("resume", status=2).err
    besom.touch("go")
    tuner.wait()
    assert elsewhere.trials() == besom.trials()


def test_another_host_can_resume_an_interrupted_run(besom, elsewhere):
    tuner = start_held(besom)
    tuner.interrupt()
    tuner.wait(130)
    resumer = elsewhere.start("resume")
    wait_until(lambda: besom.status()["host"] == "elsewhere", "the other host to drive")
    assert "on elsewhere" in besom("resume", status=2).err
    besom.touch("go")
    resumer.wait()
    assert column(besom.trials(), "value") == [1, 2, 3, 4, 5]


@pytest.mark.heavy
@pytest.mark.parametrize("elsewhere", ["fuse"], indirect=True)
def test_another_host_takes_over_a_crashed_run_once_its_heartbeat_stops(besom, elsewhere):
    start_held(besom).kill()
    assert "try again in" in elsewhere("resume", status=2).err
    besom.touch("go")
    wait_until(lambda: elsewhere.status()["state"] == "crashed", "the heartbeat to age", 90)
    elsewhere("resume")
    assert column(besom.trials(), "attempts") == [1, 1, 2, 1, 1]
