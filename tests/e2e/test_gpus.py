"""Which GPUs a trial gets."""

import os

import pytest
from gates import await_reason, await_starts, finish, outcomes, places, release, start_gated, starts
from gpus import EXCLUSIVE, LOST, PROHIBITED, VERSION_MISMATCH, Gpus, await_gpu_states, gpu_states
from support import sh

NOTE_GPUS = sh('echo "$CUDA_VISIBLE_DEVICES" >>got; echo loss={trial}')


def test_a_trial_gets_one_gpu_and_the_first_lines_say_so(besom):
    Gpus(besom, 2)
    run = start_gated(besom, "--trials 3 -j 3")
    assert places(await_starts(besom, 2)) == ["0", "1"]
    await_reason(besom, "needs 1 GPU: GPUs 0-1 are busy with this run's trials")
    finish(besom, run)
    assert "each trial gets one" in "".join(run.err.splitlines()[:4])


def test_a_trial_that_needs_no_gpu_sees_none(besom):
    Gpus(besom, 2).set_driver(hang=1)
    besom.run("--gpus 0", sh("env | grep ^CUDA_VISIBLE >got; echo loss=1"))
    assert besom.lines("got") == ["CUDA_VISIBLE_DEVICES="]


@pytest.mark.parametrize("need", ["--gpus 1", "--gpus 0.1", "--gpu-memory 1G"])
def test_a_gpu_trial_on_a_machine_with_none_is_refused_at_once(besom, need):
    Gpus(besom, 0)
    assert "no GPU is to be seen" in besom.run(need, NOTE_GPUS, status=3).err
    assert not os.listdir(besom.folder)


@pytest.mark.parametrize(
    ("need", "said"), [("--gpus 3", "needs 3 GPUs"), ("--gpu-memory 30G", "30 GB")]
)
def test_more_than_the_gpus_hold_is_refused_at_once(besom, need, said):
    Gpus(besom, 2, total="24G")
    assert said in besom.run(need, NOTE_GPUS, status=3).err


def test_ten_tenths_fill_exactly_one_gpu(besom):
    Gpus(besom, 1)
    run = start_gated(besom, "--trials 11 -j 11 --gpus 0.1")
    await_starts(besom, 10)
    await_reason(besom, "needs 0.1 GPU")
    assert places(starts(besom)) == ["0"] * 10
    finish(besom, run)


def test_shares_are_packed_to_keep_whole_gpus_free(besom):
    Gpus(besom, 3)
    run = start_gated(besom, "--trials 4 -j 4 --gpus 1/3")
    assert places(await_starts(besom, 4)) == ["0", "0", "0", "1"]
    finish(besom, run)


def test_a_trial_gets_several_gpus_to_itself(besom):
    Gpus(besom, 5)
    run = start_gated(besom, "--trials 3 -j 3 --gpus 2")
    await_starts(besom, 2)
    await_reason(besom, "needs 2 GPUs")
    assert places(starts(besom)) == ["0,1", "2,3"]
    finish(besom, run)


@pytest.mark.parametrize("ids", ["1,3", "{1},{3}"])
def test_gpu_ids_choose_by_number_or_uuid(besom, ids):
    gpus = Gpus(besom, 4)
    run = start_gated(besom, "--trials 3 -j 3 --gpu-ids " + ids.format(*map(gpus.uuid, range(4))))
    assert places(await_starts(besom, 2)) == ["1", "3"]
    assert gpu_states(besom) == ["left out", "in use", "left out", "in use"]
    finish(besom, run)


@pytest.mark.parametrize(("ids", "said"), [("7", "'7' names no GPU"), ("0", "hides GPU 0")])
def test_gpu_ids_that_cannot_be_had_are_a_mistake(besom, ids, said):
    Gpus(besom, 2)
    run = besom.but(CUDA_VISIBLE_DEVICES="1").run(f"--gpu-ids {ids}", NOTE_GPUS, status=2)
    assert said in run.err


@pytest.mark.parametrize("visible", ["2,1", "{1},{2}", "{1:.13},{2:.13}", "1,2,-1,0"])
def test_inherited_visible_devices_are_a_hard_limit(besom, visible):
    gpus = Gpus(besom, 3)
    limited = besom.but(CUDA_VISIBLE_DEVICES=visible.format(*map(gpus.uuid, range(3))))
    run = start_gated(limited, "--trials 3 -j 3")
    numbers = {gpus.uuid(gpu): str(gpu) for gpu in range(3)}
    assert {numbers.get(gpu, gpu) for _, gpu in await_starts(besom, 2)} == {"1", "2"}
    assert "hides GPU 0" in besom("gpu add 0", status=2).err
    assert gpu_states(besom) == ["hidden", "in use", "in use"]
    finish(besom, run)


@pytest.mark.parametrize("visible", ["", "-1"])
def test_with_every_gpu_hidden_a_trial_gets_none(besom, visible):
    Gpus(besom, 2)
    blind = besom.but(CUDA_VISIBLE_DEVICES=visible)
    blind.run("", NOTE_GPUS)
    assert besom.lines("got") in ([""], [visible])
    assert "CUDA_VISIBLE_DEVICES" in blind.run("--gpus 1", NOTE_GPUS, status=3).err


def test_each_mig_slice_is_a_gpu_but_two_make_no_pair(besom):
    gpus = Gpus(besom, 1)
    for name in ("0.0", "0.1"):
        gpus.set(name, total="10G")
    assert "MIG" in besom.run("--gpus 2", NOTE_GPUS, status=3).err
    run = start_gated(besom, "--trials 3 -j 3")
    assert places(await_starts(besom, 2)) == sorted([gpus.uuid("0.0"), gpus.uuid("0.1")])
    finish(besom, run)


def test_an_exclusive_gpu_takes_one_trial_and_a_prohibited_one_none(besom):
    gpus = Gpus(besom, 2, mode=EXCLUSIVE)
    gpus.set(0, mode=PROHIBITED)
    run = start_gated(besom, "--trials 2 -j 2 --gpus 0.25")
    await_starts(besom, 1)
    await_reason(besom, "Prohibited")
    assert starts(besom) == [(1, gpus.uuid(1))]
    finish(besom, run)


def test_the_trial_of_a_lost_gpu_runs_again_elsewhere(besom):
    gpus = Gpus(besom, 2)
    run = start_gated(besom, "--trials 2 -j 2")
    on = {gpu: trial for trial, gpu in await_starts(besom, 2)}
    gpus.set(0, error=LOST)
    await_reason(besom, "GPU 0 is lost")
    release(besom, on["1"])
    assert await_starts(besom, 3)[2] == (on["0"], gpus.uuid(1))
    finish(besom, run)
    assert sorted(outcomes(besom)) == [("done", 1), ("done", 2)]


def test_a_run_that_loses_every_gpu_ends_and_can_be_resumed(besom):
    gpus = Gpus(besom, 1)
    run = start_gated(besom, "--trials 2")
    await_starts(besom, 1)
    gpus.set(0, error=LOST)
    assert "GPU 0 is lost" in run.wait(3).err
    gpus.set(0, error=0)
    besom.touch("go")
    besom("resume")
    assert besom.status()["trials"]["done"] == 2


def test_a_failing_driver_is_named(besom):
    Gpus(besom, 1).set_driver(error=VERSION_MISMATCH)
    assert "nvidia-smi" in besom.run("--gpus 1", NOTE_GPUS, status=3).err
    assert "nvidia-smi" in besom.run("", NOTE_GPUS).err
    assert "nvidia-smi" in besom("gpu").err


def test_a_hanging_driver_holds_launches_but_not_the_run(besom):
    gpus = Gpus(besom, 1)
    run = start_gated(besom, "--trials 2")
    await_starts(besom, 1)
    gpus.set_driver(hang=1)
    release(besom, 1)
    besom.await_trials(done=1)
    await_reason(besom, "not answer")
    gpus.set_driver(hang=0)
    await_gpu_states(besom, "in use")
    finish(besom, run)


def test_a_run_can_be_interrupted_while_the_driver_hangs(besom):
    gpus = Gpus(besom, 1)
    run = start_gated(besom, "--trials 2")
    await_starts(besom, 1)
    gpus.set_driver(hang=1)
    release(besom, 1)
    besom.await_trials(done=1)
    run.interrupt()
    run.wait(130)


def test_gpu_memory_without_a_gpu_is_a_mistake(besom):
    Gpus(besom, 1)
    besom.run("--gpus 0 --gpu-memory 1G", NOTE_GPUS, status=2)
