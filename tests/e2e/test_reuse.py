"""One process runs many trials."""

import contextlib
import json
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest
from gates import PLAIN, outcomes
from gpus import Gpus, allocate
from support import FOREVER, column, hold, proc_file, python, sh, wait_until

REUSE = f"{PLAIN} --reuse --name e"
TRIALS = "besom-runs/e/trials"


def worker(each="echo loss=$n", first=":", last=":"):
    """Notes "trial, process, GPUs" in `served`. `$n` is the trial's number."""
    return sh(
        f'{first}; while read -r line <&"$BESOM_TRIALS_FD"; do n=${{line#*: }}; n=${{n%%,*}};'
        f' echo "$n $$ $CUDA_VISIBLE_DEVICES" >>served; {each}; done; {last}'
    )


def pids(besom):
    return [int(line.split()[1]) for line in besom.lines("served")]


def await_exit(pid):
    wait_until(lambda: not proc_file(pid, "stat"), f"process {pid} to end")


def test_a_python_loop_serves_every_trial(besom):
    script = python("""
        import json, os
        print("loss=-1")
        for line in open(int(os.environ["BESOM_TRIALS_FD"])):
            trial = json.loads(line)
            assert not os.listdir(trial["checkpoint_dir"])
            with open(trial["trial_dir"] + "/seen", "w") as seen:
                json.dump({**trial, "pid": os.getpid()}, seen)
            print(f"loss={trial['params']['x']}")
    """)
    besom.run(f"{REUSE} --trials 200 -j 2", script)
    seen = []
    for trial in besom.trials():
        folder = besom.folder / TRIALS / str(trial["id"])
        seen.append(json.loads((folder / "seen").read_text()))
        assert (trial["value"], trial["reports"]) == (trial["params"]["x"], 1)
        assert (seen[-1]["trial"], seen[-1]["params"]) == (trial["id"], trial["params"])
        log = (folder / "output.log").read_text().removeprefix("loss=-1\n")
        assert log == f"loss={trial['params']['x']}\n"
    assert len(set(column(seen, "seed"))) == 200
    assert len(set(column(seen, "pid"))) <= 2


def test_a_worker_gets_no_parameters_but_constants_and_ends_by_itself(besom):
    script = worker(first='echo "$# {c}$BESOM_PARAMS$BESOM_TRIAL" >got', last="sleep 1; echo >bye")
    besom.run("--reuse -p x=1..9 -p c=const --trials 3", script)
    assert besom.lines("got") == ["0 const"]
    assert besom.lines("bye")


@pytest.mark.parametrize("name", ["x", "trial", "checkpoint_dir", "seed"])
def test_a_placeholder_that_varies_is_refused(besom, name):
    run = besom.run(REUSE, ["echo", f"{{{name}}}"], status=2)
    assert f"cannot hold {{{name}}}" in run.err


def test_long_lines_and_long_output(besom):
    script = python("""
        import json, os, sys
        for line in filter(str.strip, open(int(os.environ["BESOM_TRIALS_FD"]))):
            trial = json.loads(line)
            print("y" * 300_000, file=sys.stderr)
            print(f"loss={len(trial['params']['text']) + trial['trial']}")
    """)
    besom.run(f"{REUSE} --trials 3 -p text={'t' * 20_000}", script)
    assert column(besom.trials(), "value") == [20_001, 20_002, 20_003]


@pytest.mark.parametrize(
    ("mishap", "error"),
    [("exit 3", "exited with status 3"), ("kill -9 $$", "signal 9"), (FOREVER, "timed out")],
)
def test_a_mishap_costs_only_its_trial(besom, mishap, error):
    script = worker(f"[ $n != 3 ] || {mishap}; echo loss=$n")
    besom.run(f"{REUSE} --trials 5 --trial-timeout 3s", script)
    trials = besom.trials()
    assert column(trials, "value") == [1, 2, None, 4, 5]
    assert error in trials[2]["error"]
    served = pids(besom)
    assert served[0] == served[2] != served[3] == served[4]


def test_a_worker_may_retire_after_any_trial(besom):
    besom.run(f"{REUSE} --trials 6", worker("echo loss=$n; [ $((n % 2)) = 1 ] || exit 0"))
    assert outcomes(besom) == [("done", 1)] * 6
    assert len(set(pids(besom))) == 3


def test_a_script_that_never_reads_is_told_so(besom):
    run = besom.run(f"{REUSE} --trials 9", sh("echo loss=1"), status=1)
    assert "without reading a trial" in run.err


@pytest.mark.parametrize("padding", [0, 5000])
def test_buffered_output_goes_to_its_own_trial(besom, padding):
    besom.write(
        "worker.c",
        f"""
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {{
            FILE *trials = fdopen(atoi(getenv("BESOM_TRIALS_FD")), "r");
            char line[4096];
            for (int n; fgets(line, sizeof line, trials) && sscanf(line, "%*s %d", &n) == 1;)
                printf("loss=0\\n%*s\\nloss=%d\\n", {padding}, "", n);
        }}
        """,
    )
    subprocess.run(["cc", "-o", "worker", "worker.c"], cwd=besom.folder, check=True)
    besom.run(f"{REUSE} --trials 4", ["./worker"])
    assert column(besom.trials(), "value") == [1, 2, 3, 4]
    assert "not reused" in besom("logs e 1").out


def test_a_second_objective_in_a_buffer_goes_to_its_own_trial(besom):
    script = python("""
        import json, os
        out = open(1, "w", closefd=False)
        for line in filter(str.strip, open(int(os.environ["BESOM_TRIALS_FD"]))):
            print("loss=1", file=out, flush=True)
            print(f"size={json.loads(line)['trial']}", file=out)
    """)
    besom.run(f"{REUSE} --minimize loss --minimize size --trials 3", script)
    assert [trial["metrics"].get("size") for trial in besom.trials()] == [1, 2, 3]


def test_a_trial_that_fails_by_its_second_objective_has_a_log(besom):
    report = '[besom] {"loss": 1, "size": "nan"}'
    script = worker(f"echo '{report}'", first="echo '[besom] folders on demand'")
    besom.run(f"{REUSE} --minimize loss --minimize size --trials 2", script, status=1)
    assert besom("logs e 2").out == f"{report}\n"


def test_a_worker_that_outlives_sigterm_gets_no_more_trials(besom):
    each = f"[ $n != 1 ] || {{ {hold('termed')}; }}; echo loss=$n"
    tuner = besom.start_run(f"{REUSE} --trials 2", worker(each, first="trap 'touch termed' TERM"))
    besom.await_lines("served")
    besom("stop e --trial 1")
    tuner.wait()
    assert column(besom.trials(), "state") == ["cancelled", "done", "done"]
    assert pids(besom)[0] != pids(besom)[1]


def start_with_one_idle(besom, flags="", **steps):
    """Trial 1 is done, and trial 2 waits for the file `go`. Gives the idle worker's pid too."""
    each = f"{hold('go-$n')}; echo loss=$n"
    tuner = besom.start_run(f"{REUSE} --trials 2 -j 2 {flags}", worker(each, **steps))
    served = dict(line.split()[:2] for line in besom.await_lines("served", 2))
    besom.touch("go-1")
    besom.await_trials(done=1)
    return tuner, int(served["1"])


@pytest.mark.parametrize("victim", ["worker", "keeper"])
def test_an_idle_worker_may_die(besom, victim):
    tuner, idle = start_with_one_idle(besom)
    keeper = int(proc_file(idle, "stat").split()[3])
    os.kill(idle if victim == "worker" else keeper, signal.SIGKILL)
    besom.touch("go-3")
    besom("set trials=3")
    besom.await_trials(done=2)
    besom.touch("go-2")
    tuner.wait()
    assert column(besom.trials(), "value") == [1, 2, 3]


@pytest.mark.parametrize("ending", ["kill", "interrupt"])
def test_nothing_is_left_behind(besom, ending):
    stubborn = {"first": f"trap '' TERM; setsid {FOREVER} & :", "last": FOREVER}
    tuner, _ = start_with_one_idle(besom, "--grace 0.2s", **stubborn)
    getattr(tuner, ending)()
    besom.await_no_processes()


def test_workers_that_are_killed_at_any_moment_mix_up_no_results(besom):
    tuner = besom.start_run(f"{REUSE} -p y=0.0..1.0 --trials 1000000 -j 2 --retries 40", worker())
    dice = random.Random(1)
    for _ in range(40):
        besom.await_lines("served", len(pids(besom)) + dice.randint(1, 9))
        victim = pids(besom)[-1]
        with contextlib.suppress(ProcessLookupError):
            if victim in besom.processes():
                os.kill(victim, signal.SIGKILL)
        if len(pids(besom)) > 8000:
            break
    besom("stop")
    tuner.wait()
    done = besom.trials("--state done")
    assert column(done, "value") == column(done, "id")
    assert not besom.trials("--state failed")


def test_a_paused_trial_goes_on_in_another_worker(besom):
    """Trials 2 to 4 wait at the first rung to be paused. The fourth makes room for the second."""
    each = f"""saved={TRIALS}/$n/checkpoint/epoch
        if [ ! -e $saved ]; then
            echo epoch=1 loss=$n; echo epoch=2 loss=$n; echo 2 >$saved; [ $n = 1 ] || {FOREVER}
        fi
        echo epoch=$(($(cat $saved) + 7)) loss=$n"""
    rule = "--stopping asha --min-step 2 --reduction 2 --checkpoints"
    besom.run(f"{REUSE} --trials 4 {rule}", worker(each))
    assert outcomes(besom) == [("done", 1), ("done", 2), ("pruned", 1), ("pruned", 1)]
    trials = besom.trials("--curves")
    assert column(column(trials, "metrics"), "loss") == [1, 2, 3, 4]
    assert trials[1]["curve"] == [[1, 2], [2, 2], [9, 2]]
    served = [line.split() for line in besom.lines("served")]
    paused, promoted = (pid for trial, pid in served if trial == "2")
    assert pids(besom)[0] == int(paused) != int(promoted)


def test_workers_that_are_paused_in_any_order_mix_up_no_results(besom):
    script = python("""
        import json, os, pathlib, time
        for line in open(int(os.environ["BESOM_TRIALS_FD"])):
            trial = json.loads(line)
            saved = pathlib.Path(trial["checkpoint_dir"], "epoch")
            for epoch in range(int(saved.read_text()) + 1 if saved.exists() else 1, 10):
                time.sleep(0.05)
                saved.write_text(str(epoch))
                print(f"epoch={epoch} loss={trial['params']['x']}")
    """)
    besom.run(f"{REUSE} --trials 12 -j 2 --seed 1 --stopping asha --checkpoints", script)
    trials = besom.trials()
    assert [trial["state"] in ("done", "pruned") for trial in trials] == [True] * 12
    assert all(trial["metrics"]["loss"] == trial["params"]["x"] for trial in trials)


def test_a_worker_serves_only_trials_with_its_thread_count(besom):
    besom.write("e.yaml", "capacity: {cpus: 2}")
    flags = "e.yaml --reuse --search grid -p x=1..4 -p n=1,2 --cpus n"
    besom.run(flags, worker("echo loss=$OMP_NUM_THREADS"))
    assert [trial["value"] - trial["params"]["n"] for trial in besom.trials()] == [0] * 8


@pytest.mark.parametrize("listing", [{}, {"unlisted": 1}])
def test_a_worker_keeps_its_gpu_and_is_no_stranger(besom, listing):
    Gpus(besom, 2, **listing)
    script = worker("sleep 0.05; echo loss=$n", first=allocate("20G"))
    besom.run(f"{REUSE} --trials 30 -j 2", script)
    assert outcomes(besom) == [("done", 1)] * 30
    assert len(set(pids(besom))) == 2


def test_an_idle_worker_leaves_its_gpu(besom):
    Gpus(besom, 2)
    tuner, idle = start_with_one_idle(besom, first=allocate("20G"))
    await_exit(idle)
    besom.run("--name other --trials 1", sh("echo loss=1"))
    besom.touch("go-2")
    tuner.wait()


def test_a_worker_leaves_a_drained_gpu(besom):
    Gpus(besom, 2)
    script = worker("sleep 0.05; echo loss=$n", first=allocate("20G"))
    tuner = besom.start_run(f"{REUSE} --trials 9999 -j 2", script)
    on_first = wait_until(
        lambda: [line for line in besom.lines("served") if line.endswith(" 0")], "GPU 0's worker"
    )
    besom("gpu drain 0")
    await_exit(int(on_first[0].split()[1]))
    served = len(pids(besom))
    besom.await_lines("served", served + 3)
    assert len(set(pids(besom))) <= 2
    besom("stop")
    tuner.wait()


def test_a_worker_is_gone_before_another_takes_its_gpu(besom):
    Gpus(besom, 2)
    first = f"mkdir gpu-0 || echo >clash; {allocate('20G')}"
    each = "echo loss=$(echo $CUDA_VISIBLE_DEVICES | tr , ' ' | wc -w)"
    script = worker(each, first=first, last="sleep 0.2; rmdir gpu-0")
    besom.run("--reuse --search grid -p x=1..3 -p n=1,2 --gpus n", script)
    assert [trial["value"] - trial["params"]["n"] for trial in besom.trials()] == [0] * 6
    assert not besom.lines("clash")


def test_a_worker_makes_way_for_a_stranger(besom):
    gpus = Gpus(besom, 1)
    tuner = besom.start_run(f"{REUSE} --trials 2", worker(f"{hold('go')}; echo loss=$n"))
    besom.await_lines("served")
    gpus.occupy(0, pid=4242, bytes="20G")
    besom.touch("go")
    await_exit(pids(besom)[0])
    assert len(pids(besom)) == 1
    gpus.vacate(0, pid=4242)
    tuner.wait()
    assert outcomes(besom) == [("done", 1)] * 2


def test_the_winner_can_be_run_again_and_plan_shows_the_parameters(besom):
    besom.run(f"{REUSE} --trials 3", worker())
    command = besom("best --command").out
    assert besom.spawn(*sh(command)).wait().out == "loss=1\n"
    assert '{"x": ' in besom(f"plan --minimize loss {PLAIN} --reuse --", *worker()).out


def test_a_named_counter_gives_the_steps(besom):
    each = "echo epoch=1 tokens=500 loss=2; echo epoch=1 tokens=900 loss=1"
    besom.run(f"{REUSE} --trials 2 --step tokens", worker(each))
    assert column(besom.trials(), "reports") == [2, 2]


def test_the_example_in_c(besom):
    example = Path(__file__).parents[2] / "examples/spirals"
    subprocess.run(
        ["cc", "-O2", "-o", besom.folder / "train", example / "train.c", "-lm"], check=True
    )
    besom("run --seed 1 -j 2 --trials 30", example / "spirals.yaml")
    trials = besom.trials()
    assert set(column(trials, "state")) >= {"done", "pruned"}
    assert besom("best --json").json["value"] < trials[0]["value"]
