"""GPUs that other people, and other besoms, use too."""

import time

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
from gpus import Gpus, allocate, await_gpu_states, gpu_states
from namespaces import require_namespaces
from support import assert_quick, hold, sh, wait_until
from terminal import Terminal

STRANGER = 4194305  # above any real pid
BLOCKED = f"GPU 0 is in use by pid {STRANGER} ("


@pytest.fixture
def taken(besom):
    """One GPU, with someone's job on it."""
    gpus = Gpus(besom, 1)
    gpus.occupy(0, pid=STRANGER, bytes="20G")
    return gpus


def test_a_desktop_is_no_obstacle_and_a_job_is_one_until_it_ends(besom):
    gpus = Gpus(besom, 2, total="24G")
    gpus.occupy(0, pid=STRANGER + 1, bytes="400M", kind="compute+graphics")
    gpus.occupy(1, pid=STRANGER, bytes="20G")
    assert gpu_states(besom) == ["free", "taken"]
    run = start_gated(besom, "--trials 2 -j 2")
    assert await_starts(besom, 1) == [(1, "0")]
    assert "20 GB" in await_reason(besom, f"GPU 1 is in use by pid {STRANGER}")["reason"]
    table = besom("gpu").out.splitlines()
    assert "trial 1" in table[1]
    assert f"pid {STRANGER}" in table[2]

    gpus.vacate(1, pid=STRANGER)
    assert await_starts(besom, 2)[1] == (2, "1")
    finish(besom, run)


def test_a_gpu_that_comes_free_is_used_within_three_seconds(besom):
    gpus = Gpus(besom, 1)

    def delay_s():
        gpus.occupy(0, pid=STRANGER, bytes="20G")
        run = besom.start_run("", sh("echo loss=1"))
        await_reason(besom, BLOCKED)
        gpus.vacate(0, pid=STRANGER)
        vacated = time.time()
        run.wait()
        return besom.trials()[0]["started"] - vacated

    assert_quick(delay_s, 3)


def test_a_small_job_that_keeps_a_gpu_busy_takes_it(besom):
    gpus = Gpus(besom, 1, busy=90)
    gpus.occupy(0, pid=STRANGER, bytes="300M")
    assert gpu_states(besom) == ["taken"]


def test_a_job_that_arrives_between_two_trials_is_seen(besom):
    Gpus(besom, 2)
    arrive = f"echo stays=1 bytes=20G >$NVML_STANDIN_STATE/gpu-0-pid-{STRANGER}; echo loss=1"
    finish(besom, start_gated(besom, "--trials 2", last=arrive))
    assert starts(besom) == [(1, "0"), (2, "1")]


def test_memory_of_processes_that_cannot_be_seen_takes_a_gpu(besom):
    Gpus(besom, 2, unlisted=1).occupy(0, pid=STRANGER, bytes="20G")
    run = start_gated(besom, "--trials 2 -j 2")
    assert await_starts(besom, 1) == [(1, "1")]
    await_reason(besom, "GPU 0 is in use by an unseen process (20 GB)")
    finish(besom, run)


@pytest.mark.parametrize(("unlisted", "keys"), [(1, ""), (0, f" listed_as={STRANGER}")])
def test_in_a_container_a_runs_own_trial_is_no_stranger(besom, unlisted, keys):
    Gpus(besom, 1, unlisted=unlisted, total="24G")
    require_namespaces()
    contained = besom.but(under=["unshare", "-Urpf", "--mount-proc"])
    run = start_gated(contained, "--trials 3 --gpus 0.5", first=allocate(f"'6G{keys}'"))
    await_starts(besom, 1)
    wait_until(lambda: besom("gpu --json").json["memory_free"] == 18 << 30, "the allocation")
    besom("set parallel=2")
    await_starts(besom, 2)
    finish(besom, run)
    assert outcomes(besom) == [("done", 1)] * 3


def test_besoms_started_together_never_take_the_same_gpu(besom):
    Gpus(besom, 3)
    together = besom.but(under=sh(f'{hold("start")}; exec "$@"'))
    alone = {
        "first": "mkdir on-$CUDA_VISIBLE_DEVICES || touch clash",
        "last": "rmdir on-$CUDA_VISIBLE_DEVICES; echo loss=1",
    }
    runs = [start_gated(together, f"--name {name} --trials 6 -j 3", **alone) for name in "ab"]
    besom.touch("start")
    assert places(await_starts(besom, 3)) == ["0", "1", "2"]
    finish(besom, *runs)
    assert len(starts(besom)) == 12
    assert not (besom.folder / "clash").exists()


def test_a_killed_besoms_gpu_stays_locked_until_its_trial_is_gone(besom):
    Gpus(besom, 1)
    # Only a save keeps a dead tuner's trial alive for more than half a second.
    saving = sh(f"exec 3>{{checkpoint_dir}}/a; echo >>held; {hold('leave')}; echo >>left")
    killed = besom.start_run("--name a --checkpoints --grace 10m", saving)
    besom.await_lines("held")
    killed.kill()
    run = besom.start_run("--name b", sh("test -e left && echo loss=1"))
    await_reason(besom, "GPU 0 is in use by", "b")
    besom.touch("leave")
    run.wait()


def test_why_gives_the_reason_and_the_remedy(besom, taken):
    run = start_gated(besom, "--trials 1")
    wait = await_reason(besom, f"needs 1 GPU: {BLOCKED}")
    assert sorted(wait) == ["reason", "remedy", "trial"]
    text = besom("why").out
    assert f"waits: {wait['reason']}" in text
    assert wait["remedy"] in text
    run.await_err(wait["reason"])

    taken.vacate(0, pid=STRANGER)
    finish(besom, run)
    assert run.err.count(BLOCKED) == 1
    assert "no trial is waiting" in besom("why").out
    assert besom("why --json").out == ""


def test_the_live_view_gives_the_reason(besom, taken):
    terminal = Terminal(besom, f"{PLAIN} --trials 1", gated())
    terminal.await_text(f"waits: needs 1 GPU: GPU 0 is in use by pid {STRANGER}")
    taken.vacate(0, pid=STRANGER)
    besom.touch("go")
    terminal.wait()


def test_wait_timeout_ends_a_run_that_gets_no_capacity(besom, taken):
    run = start_gated(besom, "--trials 1 --wait-timeout 0.3s").wait(3)
    assert "wait_timeout" in run.err
    assert BLOCKED in besom.status()["note"]
    assert BLOCKED in besom("why").out
    taken.vacate(0, pid=STRANGER)
    besom.touch("go")
    besom("resume --wait-timeout 1h")
    assert outcomes(besom) == [("done", 1)]


def test_wait_timeout_counts_only_while_nothing_runs(besom):
    gpus = Gpus(besom, 1)
    run = start_gated(besom, "--trials 2 -j 2")
    await_starts(besom, 1)
    besom("set wait_timeout=0.01s")
    gpus.occupy(0, pid=STRANGER, bytes="20G")
    await_gpu_states(besom, "taken")
    release(besom, 1)
    run.wait(3)
    assert outcomes(besom)[0] == ("done", 1)
