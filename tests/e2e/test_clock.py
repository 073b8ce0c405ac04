"""The date is set forward and back, for besom alone."""

import fcntl
import os
import shutil
import subprocess

import pytest
from namespaces import mounted, on_host
from support import column, hold, require, sh, wait_until

DAY_S = 86400
# Preloaded, it moves the date by as much as the file that $SHIFT names is younger than 1970.
SHIFTER = """
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    struct stat shift;
    int result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME && getenv("SHIFT") && stat(getenv("SHIFT"), &shift) == 0)
        now->tv_sec += shift.st_mtime;
    return result;
}

int gettimeofday(struct timeval *now, void *zone)
{
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}
"""


@pytest.fixture(scope="module")
def shifter(tmp_path_factory):
    library = tmp_path_factory.mktemp("clock") / "shifter.so"
    compiler = ["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"]
    subprocess.run(compiler, input=SHIFTER, text=True, check=True)
    return library


@pytest.fixture
def shifted(besom, shifter):
    options = besom.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return besom.but(LD_PRELOAD=str(shifter), SHIFT=str(besom.root / "shift"), ASAN_OPTIONS=options)


def shift(besom, seconds):
    (besom.root / "draft").touch()
    os.utime(besom.root / "draft", (seconds, seconds))
    (besom.root / "draft").rename(besom.root / "shift")


def start_held(besom, flags=""):
    tuner = besom.start_run(f"-p x=1,2 {flags}", sh(f"{hold('go')}; echo loss={{x}}"))
    besom.await_trials(running=1)
    return tuner


@pytest.mark.parametrize("seconds", [DAY_S, -DAY_S])
def test_a_jump_spends_no_budget_and_bends_no_duration(shifted, seconds):
    tuner = start_held(shifted, "--time 1h --trial-timeout 1h")
    shift(shifted, seconds)
    shifted.touch("go")
    tuner.wait()
    trials = shifted.trials()
    assert column(trials, "state") == ["done"] * 2
    assert all(0 <= trial["ended"] - trial["started"] < 3600 for trial in trials)
    assert abs(trials[1]["started"] - trials[0]["started"] - seconds) < 3600
    assert shifted.status()["elapsed"] < 3600


def test_a_crash_after_a_jump_leaves_the_time_budget(shifted):
    tuner = start_held(shifted, "--time 1h")
    shift(shifted, DAY_S)
    wait_until(lambda: shifted.status()["elapsed"] < 3600, "the tuner to notice")
    tuner.kill()
    shifted.touch("go")
    shifted("resume")
    assert column(shifted.trials(), "state") == ["done"] * 2


def test_a_resume_that_never_gets_going_spends_no_time(shifted):
    start_held(shifted, "--name e --time 1h").kill()
    shifted.await_no_processes()
    shift(shifted, DAY_S)
    with (shifted.folder / "besom-runs/e/lock").open("r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 1)  # as a keeper of the earlier run would
        resumer = shifted.start("resume")
        wait_until(lambda: shifted.status()["pid"] == resumer.pid, "the claim to be taken")
        meanwhile_s = shifted.status()["elapsed"]
        resumer.kill()
    assert shifted.status()["elapsed"] == meanwhile_s < 3600


def test_a_crashed_run_has_spent_the_time_up_to_its_last_heartbeat(besom):
    tuner = start_held(besom, "--name e")
    lock = besom.folder / "besom-runs/e/lock"
    beaten_s = lock.stat().st_mtime
    wait_until(lambda: lock.stat().st_mtime > beaten_s + 1, "a heartbeat")
    tuner.kill()
    assert besom.status()["elapsed"] > 1


def test_the_newest_experiment_is_the_last_one_made(shifted):
    shifted.run("--name first", sh("echo loss=1"))
    shift(shifted, -DAY_S)
    shifted.run("--name second", sh("echo loss=1"))
    assert shifted.status()["name"] == "second"


@pytest.mark.heavy
@pytest.mark.parametrize("seconds", [DAY_S, -DAY_S])
def test_a_host_with_another_date_takes_over_only_from_a_dead_tuner(besom, shifted, seconds):
    home, remote = besom.folder / "besom-runs", besom.root / "remote"
    tuner = start_held(besom)
    shift(besom, seconds)
    require(shutil.which("bindfs"), "bindfs is not installed")
    with mounted(besom, "bindfs", "--no-allow-other", home, at=remote) as (inside, _):
        other = on_host(inside, "elsewhere").but(BESOM_HOME=str(remote), **shifted.env)
        assert f"process {tuner.pid}" in other("resume", status=2).err
        tuner.kill()
        besom.await_trials(waiting=1)
        besom.touch("go")
        other("resume")
    assert column(besom.trials(), "attempts") == [2, 1]


@pytest.mark.heavy
@pytest.mark.parametrize("seconds", [DAY_S, -DAY_S])
def test_a_tuner_with_another_date_is_running_as_long_as_it_beats(besom, shifted, seconds):
    home, remote = besom.folder / "besom-runs", besom.root / "remote"
    home.mkdir()
    shift(besom, seconds)
    require(shutil.which("bindfs"), "bindfs is not installed")
    with mounted(besom, "bindfs", "--no-allow-other", home, at=remote) as (inside, _):
        tuner = start_held(on_host(inside, "elsewhere").but(BESOM_HOME=str(remote), **shifted.env))
        status = besom.status()
        assert status["state"] == "running" and status["elapsed"] < 3600
        tuner.kill()
        assert "last ran on elsewhere" in besom("clean").err
