"""Checks on a real GPU what the tests check against a stand-in. About two minutes.

    python tests/gpu/check.py build/besom

It needs PyTorch and an idle GPU 0 of 8 GB or more, and uses no other.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

BESOM = str(Path(sys.argv[1]).resolve())
GIB = 2**30
TOTAL = torch.cuda.get_device_properties(0).total_memory

# Holds a share of the GPU's memory for a while, and says when.
HOLD = """
import sys, time, torch
share, seconds = map(float, sys.argv[1:3])
held = torch.ones(int(share * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
print(f"from={time.time()}", flush=True)
time.sleep(seconds)
print(f"to={time.time()} seen={torch.cuda.device_count()} loss=1")
"""


def hold(share, seconds):
    return [sys.executable, "-c", HOLD, str(share), str(seconds)]


def besom(*words):
    return subprocess.run([BESOM, *words], capture_output=True, text=True, check=True).stdout


def start(name, trials, command, flags=""):
    flags += f" --name {name} --trials {trials} --minimize loss -p x=1..99 --pass none --gpu-ids 0"
    return subprocess.Popen(
        [BESOM, "run", "-q", *flags.split(), "--", *command], stdout=subprocess.DEVNULL
    )


def finish(name, tuner, status=0):
    assert tuner.wait(300) == status
    return [json.loads(line) for line in besom("trials", name, "--json").splitlines()]


def most_at_once(trials):
    spans = [(trial["started"], trial["ended"]) for trial in trials]
    return max(sum(a <= moment < b for a, b in spans) for moment, _ in spans)


def wait_until(condition):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < 120
        time.sleep(0.05)
    return time.monotonic() - began


def gpu():
    return json.loads(besom("gpu", "--json").splitlines()[0])


def used():
    state = gpu()
    return state["memory_total"] - state["memory_free"]


def a_trial_gets_one_gpu():
    trials = finish("one", start("one", 2, hold(0.1, 1.5)))
    assert [trial["metrics"]["seen"] for trial in trials] == [1, 1] and most_at_once(trials) == 1
    assert 0.1 * TOTAL < trials[0]["peak_gpu_memory"] < 0.1 * TOTAL + 2 * GIB
    return f"refilled in {(trials[1]['started'] - trials[0]['ended']) * 1000:.1f} ms"


def a_colleagues_gpu_is_left_alone():
    colleague = subprocess.Popen(hold(0.25, 600), stdout=subprocess.PIPE)
    try:
        colleague.stdout.readline()
        tuner = start("polite", 1, hold(0.1, 0))
        time.sleep(3)
        why = besom("why", "polite")
        assert "GPU 0 is in use by" in why
    finally:
        colleague.kill()
        colleague.wait()
    freed = time.time()
    delay = finish("polite", tuner)[0]["started"] - freed
    assert -1 < delay < 3
    return f"used {delay:.2f} s after they left; {why.splitlines()[2]}"


def two_tuners_take_turns():
    tuners = {name: start(name, 2, hold(0.01, 0.5)) for name in ("left", "right")}
    assert most_at_once([t for name, tuner in tuners.items() for t in finish(name, tuner)]) == 1


def trials_are_packed_by_memory():
    flags = f"--gpu-memory {int(0.3 * TOTAL)}B"
    trials = finish("packed", start("packed", 5, hold(0.2, 3), flags))
    assert most_at_once(trials) == 3 and all(trial["attempts"] == 1 for trial in trials)


def the_need_is_learnt():
    trials = finish("auto", start("auto", 5, hold(0.22, 3), "--gpu-memory auto"))
    assert trials[1]["started"] >= trials[0]["ended"] and most_at_once(trials) in (2, 3)


def out_of_memory_when_shared_is_free():
    trials = finish("shared", start("shared", 2, hold(0.6, 6), "--gpus 0.5"))
    assert sorted((t["state"], t["attempts"]) for t in trials) == [("done", 1), ("done", 2)]


def out_of_memory_alone_fails():
    (trial,) = finish("alone", start("alone", 1, hold(1.1, 0)), status=1)
    assert (trial["attempts"], trial["error"]) == (1, "ran out of GPU memory")


def drain_and_kill_give_it_back():
    idle = used()
    tuner = start("back", 1, hold(0.5, 600))
    wait_until(lambda: used() > 0.5 * TOTAL)
    besom("gpu", "drain", "0", "--now", "--wait")
    assert gpu()["state"] == "drained" and wait_until(lambda: used() < idle + GIB) < 2
    besom("gpu", "add", "0")
    wait_until(lambda: used() > 0.5 * TOTAL)
    tuner.kill()
    tuner.wait()
    seconds = wait_until(lambda: gpu()["state"] == "free")
    assert seconds < 2
    return f"free {seconds:.2f} s after kill -9"


with tempfile.TemporaryDirectory() as home:
    os.environ["BESOM_HOME"] = home
    print(besom("gpu"))
    for check in (
        a_trial_gets_one_gpu,
        a_colleagues_gpu_is_left_alone,
        two_tuners_take_turns,
        trials_are_packed_by_memory,
        the_need_is_learnt,
        out_of_memory_when_shared_is_free,
        out_of_memory_alone_fails,
        drain_and_kill_give_it_back,
    ):
        print(f"ok: {check.__name__.replace('_', ' ')}", check() or "", flush=True)
