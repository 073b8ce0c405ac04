"""What a second user, or a second host, can do about a run."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from gates import await_reason, await_starts, finish, places, start_gated
from gpus import Gpus, gpu_states
from namespaces import require_namespaces
from support import sh, wait_until

NOBODY = 65534


@pytest.fixture
def tmp_path():
    """Unlike pytest's own, it is open to other users."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def colleague(besom, monkeypatch):
    """Another user in the same folder, on a machine with two GPUs."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    # The build may lie where only root can read it.
    monkeypatch.setenv("BESOM", shutil.copy(os.environ["BESOM"], besom.root))
    shutil.copy(Path(os.environ["BESOM_NVML_STANDIN"], "libnvidia-ml.so.1"), besom.root)
    monkeypatch.setenv("BESOM_NVML_STANDIN", str(besom.root))
    Gpus(besom, 2)
    besom.touch("starts")
    for path in (besom.folder, besom.folder / "starts", besom.root / "sanitizer"):
        os.chown(path, NOBODY, NOBODY)
    return besom.but(under=["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"])


def test_two_users_besoms_never_take_the_same_gpu(besom, colleague):
    users = [besom, colleague.but(BESOM_HOME="theirs")]
    runs = [start_gated(user, "--trials 2 -j 2") for user in users]
    await_starts(besom, 2)

    def is_blocked():
        return any("another besom" in user("why", status=None).out for user in users)

    wait_until(is_blocked, "one to wait for the other")
    assert places(await_starts(besom, 2)) == ["0", "1"]
    finish(besom, *runs)


def test_only_the_owner_changes_a_run_but_anyone_may_ask_why(besom, colleague):
    run = start_gated(besom, "--trials 1 --gpu-ids 0")
    await_starts(besom, 1)
    for line in ("stop", "stop --trial 1", "set trials=9", "gpu drain 0", "gpu add 1"):
        assert "only its owner" in colleague(line, status=2).err
    assert gpu_states(besom) == ["in use", "left out"]
    assert gpu_states(colleague) == ["taken", "free"]
    besom("gpu drain 0 --now")
    await_reason(colleague, "GPU 0 is drained")
    besom("gpu add 0")
    finish(besom, run)


def test_root_can_stop_anyones_run(besom, colleague):
    run = start_gated(colleague, "--trials 1")
    await_starts(besom, 1)
    besom("stop")
    run.wait(None)
    finish(besom, colleague.start("resume"))


def test_another_host_gets_the_stored_reason_and_cannot_change_the_run(besom):
    require_namespaces()
    Gpus(besom, 1)
    run = start_gated(besom, "--trials 1")
    await_starts(besom, 1)
    besom("gpu drain 0 --now")
    away = besom.but(under=["unshare", "-Urun", *sh('hostname far && exec "$@"')])
    await_reason(away, "GPU 0 is drained")
    refusal = away("stop", status=None)
    assert refusal.popen.returncode != 0
    assert "cannot be reached from here" in refusal.err
    besom("gpu add 0")
    finish(besom, run)
