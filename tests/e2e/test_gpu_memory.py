"""Packing trials by GPU memory, and what follows when it runs out."""

from gates import await_reason, await_starts, finish, outcomes, places, release, start_gated, starts
from gpus import Gpus, allocate
from support import column, sh, wait_until

OUT_OF_MEMORY = "echo 'torch.OutOfMemoryError: CUDA out of memory.' >&2; exit 1"
GIB = 1 << 30


def await_free(besom, *sizes_gib):
    def is_seen():
        free = column(besom("gpu --json").json_lines, "memory_free")
        return free == [size * GIB for size in sizes_gib]

    wait_until(is_seen, f"{sizes_gib} GB to be free")


def test_memory_that_is_promised_but_not_yet_allocated_counts(besom):
    Gpus(besom, 2, total="20G").set(1, total="8G")
    run = start_gated(besom, "--trials 5 -j 5 --gpu-memory 6G")
    await_starts(besom, 4)
    await_reason(besom, "needs a GPU with 6 GB free: GPUs 0-1 have room for 2 GB at most")
    assert places(starts(besom)) == ["0", "0", "0", "1"]
    finish(besom, run)


def test_allocated_memory_is_not_counted_twice(besom):
    Gpus(besom, 1, total="20G")
    run = start_gated(besom, "--trials 4 -j 2 --gpu-memory 6G", first=allocate("6G"))
    await_free(besom, 8)
    besom("set parallel=4")
    await_free(besom, 2)
    await_reason(besom, "GPU 0 has room for 2 GB")
    finish(besom, run)


def test_a_trial_that_takes_more_than_it_asked_for_counts_for_that(besom):
    Gpus(besom, 1, total="20G")
    run = start_gated(besom, "--trials 2 --gpu-memory 6G", first=allocate("16G"))
    await_free(besom, 4)
    besom("set parallel=2")
    await_reason(besom, "GPU 0 has room for 4 GB")
    assert len(starts(besom)) == 1
    finish(besom, run)


def test_auto_runs_one_trial_alone_and_then_packs_by_its_peak(besom):
    Gpus(besom, 1, total="20G")
    run = start_gated(besom, "--trials 5 -j 5 --gpu-memory auto", first=allocate("5G"))
    await_free(besom, 15)
    await_reason(besom, "needs")
    assert len(starts(besom)) == 1
    release(besom, 1)
    await_starts(besom, 4)
    await_reason(besom, "with 6 GB free")
    assert len(starts(besom)) == 4
    finish(besom, run)
    assert besom.trials()[0]["peak_gpu_memory"] == 5 * GIB


def test_running_out_on_a_shared_gpu_earns_a_free_run_alone(besom):
    Gpus(besom, 1)
    once = f"if [ {{trial}} = 1 ] && mkdir died; then rm go-1; {OUT_OF_MEMORY}; fi; echo loss=1"
    run = start_gated(besom, "--trials 2 -j 2 --gpus 0.5 --retries 0", last=once)
    await_starts(besom, 2)
    release(besom, 1)
    assert await_reason(besom, "needs a GPU to itself")["trial"] == 1
    finish(besom, run)
    assert outcomes(besom) == [("done", 2), ("done", 1)]


def test_running_out_because_a_stranger_came_earns_a_free_run(besom):
    gpus = Gpus(besom, 2)
    once = f"if mkdir died; then {OUT_OF_MEMORY}; fi; echo loss=1"
    run = start_gated(besom, "--trials 1 --retries 0", first=allocate("2G"), last=once)
    await_free(besom, 78, 80)
    gpus.occupy(0, pid=4242, bytes="70G")
    await_free(besom, 8, 80)
    finish(besom, run)
    assert starts(besom) == [(1, "0"), (1, "1")]
    assert outcomes(besom) == [("done", 2)]


def test_running_out_alone_is_a_failure(besom):
    Gpus(besom, 1)
    script = f"if [ {{x}} = 2 ]; then {OUT_OF_MEMORY}; fi; echo loss=1"
    besom.run("-p x=1..3 --gpus 0.5 --retries 0", sh(script))
    (failed,) = besom.trials("--state failed")
    assert (failed["params"], failed["attempts"]) == ({"x": 2}, 1)
    assert "ran out of GPU memory" in failed["error"]


def test_the_search_steers_away_from_where_memory_runs_out(besom):
    Gpus(besom, 1)
    script = f"if [ {{x}} -gt 500 ]; then {OUT_OF_MEMORY}; fi; echo loss=1"
    flags = "-p x=1..1000 --trials 50 --search tpe --seed 1 --retries 0"
    besom.run(flags, sh(script))
    assert column(besom.trials(), "state")[20:].count("failed") < 8  # by chance, 15
