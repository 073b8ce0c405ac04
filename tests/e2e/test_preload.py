"""Trials that are forked from a process that has made their imports."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from gates import PLAIN, outcomes
from gpus import Gpus
from support import column, keepers, lose_machine, proc_file, wait_until

PRELOAD = f"{PLAIN} --name e --preload slow"
PYTHON = os.environ.get("BESOM_PRELOAD_PYTHON", sys.executable)  # to try other versions
TRAIN = [PYTHON, "-S", "train.py"]
MIB = 1 << 20
WAITING = """
    import os, time
    def note(name, *words):
        with open(name, "a") as file:
            print(*words, file=file)
    def hold(name, report=False):
        while not os.path.exists(name):
            if report:  # which has its use of memory stored
                print("loss=1")
            time.sleep(0.02)
    note("imports", os.getpid())
"""


@pytest.fixture(autouse=True)
def slow_module(besom):
    besom.write("slow.py", WAITING)


def add_to_slow(besom, source):
    besom.write("slow.py", f"{WAITING}\n    {source}")


def log_of(besom, trial, name="e"):
    return (besom.folder / f"besom-runs/{name}/trials/{trial}/output.log").read_text()


def count_imports(besom):
    return len(besom.lines("imports"))


def test_each_trial_has_its_own_arguments_variables_and_random_numbers(besom):
    besom.write(
        "train.py",
        """
        import json, os, random, slow, sys
        assert not hasattr(slow, "touched")
        slow.touched = True
        slow.note("seen", json.dumps([sys.argv[1:], os.environ["BESOM_TRIAL"], os.getenv("X")]))
        print(f"loss={random.random()}")
        """,
    )
    flags = "-p x=1..9999 --search random --name e --preload slow,json --trials 12 -j 2"
    besom.run(flags, ["env", "X=x{x}", *TRAIN, "{x}", "", "é b"])
    trials = besom.trials()
    assert sorted(map(json.loads, besom.lines("seen"))) == sorted(
        [[str(t["params"]["x"]), "", "é b"], str(t["id"]), f"x{t['params']['x']}"] for t in trials
    )
    assert len(set(column(trials, "value"))) == 12
    assert count_imports(besom) <= 2


@pytest.mark.parametrize(
    ("flags", "words", "reading"),
    [
        ("", ["{config}"], "json.load(open(sys.argv[1]))['x']"),
        ("--pass words", [], "sys.argv[2]"),
        ("--pass sagemaker", [], "os.environ['SM_HP_X']"),
    ],
)
def test_parameters_come_in_other_ways_too(besom, flags, words, reading):
    besom.write("train.py", f"import json, os, slow, sys; print('loss:', {reading})")
    besom.run(f"-p x=1..3 --search grid --preload slow {flags}", [*TRAIN, *words])
    assert column(besom.trials(), "value") == [1, 2, 3]
    assert count_imports(besom) == 1


WITNESS = """
    import atexit, os, signal, sys, threading, time, slow

    class Last:
        def __del__(self):
            print("finalised", NAME)

    def late():
        threading.main_thread().join()
        print("thread")

    NAME = __name__
    last = Last()
    main = sys.modules["__main__"]
    print(sorted(vars(main)), vars(main) is globals(), globals().get("__file__"), __package__)
    print(__spec__ and __spec__.name, type(__loader__), sys.argv, sys.path)
    print(vars(sys).get("orig_argv"))
    print(sys.flags, sys.warnoptions, sys._xoptions, __debug__, repr(sys.stdin.read()))
    print(sorted(os.environ), signal.pthread_sigmask(signal.SIG_BLOCK, []))
    print(os.getpgrp() == os.getpid(), open(f"/proc/{os.getppid()}/comm").read())
    atexit.register(print, "at exit", end=" ")
    threading.Thread(target=late).start()
    print("loss=1")
"""


@pytest.mark.parametrize(
    "words",
    [
        ["-u", "-O", "-Wignore", "-X", "utf8", "./code/__main__.py"],
        ["-B", "-m", "code.__main__"],
        ["code"],
        ["-c", "exec(open('code/__main__.py').read())"],
    ],
    ids=["script", "module", "folder", "text"],
)
def test_a_script_sees_what_it_would_without(besom, words):
    words = [word.replace("code", "app") for word in words]
    (besom.folder / "app").mkdir()
    besom.write("app/__main__.py", WITNESS)
    command = ["env", f"PYTHONPATH={besom.folder}", PYTHON, "-S", *words, "a"]
    besom.run(f"{PLAIN} --name plain --trials 1", command)
    besom.run(f"{PRELOAD} --trials 2", command)
    assert log_of(besom, 1, "plain").endswith("thread\nat exit finalised __main__\n")
    assert log_of(besom, 1) == log_of(besom, 2) == log_of(besom, 1, "plain")


def test_a_trial_ends_as_it_would_without(besom):
    besom.write(
        "train.py",
        """
        import os, sys, slow
        def fail():
            import missing
        exec(sys.argv[1])
        print("loss=1")
        """,
    )
    endings = [
        "pass",
        "sys.exit(3)",
        "sys.exit('why')",
        "os._exit(4)",
        "fail()",
        "raise KeyboardInterrupt",
        "os.kill(os.getpid(), 9)",
        "1 +",
        "sys.excepthook = lambda *_: print('hook'); fail()",
    ]
    besom.write("e.yaml", json.dumps({"parameters": {"end": endings}, "search": "grid"}))
    besom.run("e.yaml --name e --preload slow --retries 0", [*TRAIN, "{end}"], status=None)
    assert count_imports(besom) == 1
    besom.run("e.yaml --name plain --retries 0", [*TRAIN, "{end}"], status=None)

    def results(name):
        return [(t["error"], log_of(besom, t["id"], name)) for t in besom.trials(name)]

    assert len(results("e")) == len(endings)
    assert results("e") == results("plain")


def test_files_that_are_left_open_are_whole(besom):
    besom.write("data", "abc")
    add_to_slow(besom, "log = open('log', 'a'); log.write('import '); data = open('data')")
    besom.write(
        "train.py",
        """
        import ctypes, gzip, slow, sys
        slow.log.write(slow.data.read() + " ")
        plain, packed = open("plain", "a"), gzip.open("packed", "at")
        sys.kept = [open("kept", "a"), gzip.open("kept.gz", "at")]
        for file in (plain, packed, *sys.kept):
            file.write("x")
        ctypes.CDLL(None).printf(b"loss=1\\n")
        """,
    )
    besom.but(PYTHONUNBUFFERED="").run(f"{PRELOAD} --trials 2", TRAIN)
    assert besom.lines("log") == ["import abc abc "]
    assert besom.lines("plain") == besom.lines("kept") == ["xx"]
    for name in ("packed", "kept.gz"):
        assert gzip.decompress((besom.folder / name).read_bytes()) == b"xx"


def test_files_that_an_import_opened_and_keeps_are_whole(besom):
    add_to_slow(besom, "class Logs: plain = open('plain', 'a')")
    besom.write("train.py", "import slow; slow.Logs.plain.write('x'); print('loss=1')")
    besom.run(f"{PRELOAD} --trials 2", TRAIN)
    assert besom.lines("plain") == ["xx"]


def test_multiprocessing_works_by_every_method(besom):
    besom.write(
        "train.py",
        """
        import multiprocessing, os, sys
        def work(n):
            return n * int(os.environ["BESOM_TRIAL"])
        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print("loss:", sum(pool.map(work, [1, 2])))
        """,
    )
    flags = "-p how=fork,spawn,forkserver --search grid --preload slow,multiprocessing.pool"
    besom.run(flags, [*TRAIN, "{how}"])
    assert column(besom.trials(), "value") == [3, 6, 9]
    assert count_imports(besom) == 1


def test_what_a_trial_leaves_is_gone_before_the_next_gets_its_gpu(besom):
    Gpus(besom, 1)
    besom.write(
        "train.py",
        """
        import os, signal, slow, time
        if os.path.exists("left"):
            assert not os.path.exists("/proc/" + open("left").read().split()[-1])
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if not (child := os.fork()):
            os.setsid()
            time.sleep(1000)
        slow.note("left", child)
        print("loss=1")
        """,
    )
    besom.run(f"{PRELOAD} --trials 2 -j 2 --gpus 1 --grace 0.1", TRAIN)
    assert outcomes(besom) == [("done", 1)] * 2


def test_a_slot_gives_each_trial_its_own_gpu_and_gpu_memory(besom):
    gpus = Gpus(besom, 2)
    besom.write(
        "train.py",
        """
        import os, slow
        gpu, trial = os.environ["CUDA_VISIBLE_DEVICES"], os.environ["BESOM_TRIAL"]
        slow.note(f"{os.environ['NVML_STANDIN_STATE']}/gpu-{gpu}-pid-{os.getpid()}", "bytes=3G")
        slow.note("starts", gpu)
        slow.hold("go-" + trial, True)
        print("loss=1")
        """,
    )
    gpus.occupy(1, pid=4242, bytes="20G")
    tuner = besom.start_run(f"{PRELOAD} --trials 2 --gpus 1", TRAIN)
    besom.await_lines("starts")
    wait_until(lambda: besom.trials()[0]["peak_gpu_memory"] == 3 << 30, "its GPU memory")
    besom("gpu drain 0")
    gpus.vacate(1, pid=4242)
    besom.touch("go-1")
    besom.touch("go-2")
    tuner.wait()
    first, *_, last = besom.lines("starts")
    assert (first, last) == ("0", "1")
    assert count_imports(besom) == 1


def test_memory_is_counted_once(besom):
    add_to_slow(besom, "shared = b'x' * (60 << 20)")
    besom.write("train.py", "import slow; own = b'x' * (40 << 20); slow.hold('go', True)")
    tuner = besom.start_run(f"{PRELOAD} --trials 1", TRAIN)
    besom.await_trials(running=1)
    wait_until(lambda: (besom.trials()[0]["peak_memory"] or 0) > 100 * MIB, "its memory")
    besom.touch("go")
    tuner.wait()
    assert besom.trials()[0]["peak_memory"] < 160 * MIB


def test_a_pruned_trial_gets_sigterm_and_costs_no_import(besom):
    besom.write(
        "train.py",
        """
        import signal, slow, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("told")))
        for epoch in range(1, 10):
            print(f"epoch={epoch} loss={sys.argv[1]}")
        time.sleep(1000 * (int(sys.argv[1]) > 4))
        """,
    )
    flags = "-p x=1..7 --search grid --stopping asha --name e --preload slow"
    besom.run(flags, [*TRAIN, "{x}"])
    assert column(besom.trials(), "state")[-3:] == ["pruned"] * 3
    assert log_of(besom, 7).endswith("told\n")
    assert count_imports(besom) == 1


def test_a_pause_costs_no_import(besom):
    trainer = [PYTHON, "-S", Path(__file__).with_name("trainer.py")]
    flags = "--stopping asha --checkpoints --min-step 2 --reduction 2 -p x=1..4 --search grid"
    script = "-p epochs=5 -p train_s=0.03 -p waits_at=2 -p spared=1"
    run = besom.but(PYTHONPATH=".").run(f"{flags} {script} --preload slow", trainer)
    assert "trial 2 paused" in run.err
    assert besom.trials()[1]["attempts"] > 1
    assert not besom.lines("torn")
    assert count_imports(besom) == 1


def test_an_import_that_hangs_is_timed_out(besom):
    add_to_slow(besom, "hold('never')")
    besom.write("train.py", "print('loss=1')")
    besom.run(f"{PRELOAD} --trials 1 --trial-timeout 0.2 --retries 0", TRAIN, status=1)
    assert "timed out" in besom.trials()[0]["error"]


FAMILY = """
    import os, slow, time
    if os.fork() == 0:
        os.setsid()
    slow.note("starts", os.getpid())
    slow.hold("go")
    os.write(1, b"loss=1\\n")
"""


@pytest.mark.parametrize("moment", ["imports", "starts"])
def test_all_dies_with_the_tuner(besom, moment):
    add_to_slow(besom, "hold('go')" * (moment == "imports"))
    besom.write("train.py", FAMILY)
    tuner = besom.start_run(f"{PRELOAD} --trials 2 -j 2", TRAIN)
    besom.await_lines(moment, 2)
    tuner.kill()
    besom.await_no_processes()
    besom.touch("go")
    besom("resume")
    assert column(besom.trials(), "state") == ["done"] * 2


@pytest.mark.parametrize("victim", ["template", "keeper"])
def test_the_run_goes_on_when_a_process_is_killed(besom, victim):
    besom.write("train.py", FAMILY)
    tuner = besom.start_run(f"{PRELOAD} --trials 2", TRAIN)
    besom.await_lines("starts", 2)
    (pid,) = keepers(besom) if victim == "keeper" else map(int, besom.lines("imports"))
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not proc_file(pid, "stat"), "its end")
    besom.touch("go")
    tuner.wait()
    assert outcomes(besom) == [("done", 1 + (victim == "keeper")), ("done", 1)]
    assert count_imports(besom) == 2


def test_clean_finds_what_dead_keepers_left(besom):
    besom.write("train.py", FAMILY)
    tuner = besom.start_run(f"{PRELOAD} --trials 1", TRAIN)
    besom.await_lines("starts", 2)
    lose_machine(besom, tuner)
    wait_until(lambda: len(besom.processes()) == 1, "all but the trial's child to end")
    besom("clean")
    besom.await_no_processes()


@pytest.mark.parametrize(
    ("flags", "words", "reading", "n_imports"),
    [
        ("--cpus x", [], "ctypes.string_at(getenv(b'OMP_NUM_THREADS')).decode()", 2),
        ("", ["env", "SIZE={x}"], "os.getenv('SIZE')", 2),
        ("", ["env", "SIZE={x}"], "dict(os.environ)['SIZE']", 4),
    ],
)
def test_a_variable_read_at_import_has_it_made_again(besom, flags, words, reading, n_imports):
    in_c = "import ctypes; getenv = ctypes.CDLL(None).getenv; getenv.restype = ctypes.c_void_p"
    add_to_slow(besom, f"{in_c}; size = {reading}; os.chdir('/')")
    besom.write("train.py", "import slow; print('loss:', slow.size)")
    besom.write("e.yaml", "{parameters: {x: 1..2, y: 1..2}, capacity: {cpus: 2}}")
    command = [*words, *TRAIN]
    besom.run(f"e.yaml --search grid --name e --preload slow {flags}", command)
    sizes = [trial["params"]["x"] for trial in besom.trials()]
    assert column(besom.trials(), "value") == sizes == [1, 1, 2, 2]
    assert count_imports(besom) == n_imports
    assert "importing again, as" in log_of(besom, 3)


def test_edits_reach_the_next_trial(besom):
    add_to_slow(besom, "value = 1")
    besom.write(
        "train.py",
        """
        import slow
        slow.note("slow.py", "value += 1")
        slow.note("train.py", "print('loss:', 10 * slow.value)")
        print("loss:", slow.value)
        """,
    )
    besom.write("slow.py", (besom.folder / "slow.py").read_text() + "\n")
    besom.run(f"{PRELOAD} --trials 2", TRAIN)
    assert column(besom.trials(), "value") == [1, 20]
    assert "slow.py has changed" in log_of(besom, 2)


def test_a_seed_that_an_import_sets_stays(besom):
    add_to_slow(besom, "import random; random.seed(5)")
    besom.write("train.py", "import random, slow; print('loss:', random.randrange(10**9))")
    besom.run(f"{PLAIN} --name plain --trials 1", TRAIN)
    besom.run(f"{PRELOAD} --trials 2", TRAIN)
    assert column(besom.trials("e"), "value") == column(besom.trials("plain"), "value") * 2
    assert "an import seeded random" in log_of(besom, 2)


def check_refused(besom, reason, command=TRAIN):
    assert reason in besom.run(f"{PRELOAD} --trials 3 -j 2", command, status=2).err
    assert not {"done", "failed"} & set(column(besom.trials(), "state"))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import absent", "cannot import slow: ModuleNotFoundError: No module named 'absent'"),
        (
            "import threading; threading.Thread(target=hold, args=['x'], name='pump').start()",
            "importing slow starts threads that a fork would lose (pump)",
        ),
        ("os.fork() or hold('never')", "leaves a process running"),
        ("import socket; pair = socket.socketpair()", "leaves a socket open"),
        ("import sys; is_fast = '--fast' in sys.argv", "reads the command line"),
        ("import argparse; argparse.ArgumentParser().parse_args()", "reads the command line"),
    ],
)
def test_an_unsafe_import_is_refused_and_costs_no_trial(besom, source, reason):
    add_to_slow(besom, source)
    besom.write("train.py", "print('loss=1')")
    check_refused(besom, reason)
    add_to_slow(besom, "")
    besom("resume")
    assert column(besom.trials(), "state") == ["done"] * 3


def test_only_a_started_cuda_is_refused(besom):
    besom.write(
        "cuda.c",
        """
        static int status = 3; /* CUDA_ERROR_NOT_INITIALIZED */
        int cuInit(unsigned flags) { return status = 0; }
        int cuDeviceGetCount(int *count) { return status; }
        """,
    )
    compiler = ["cc", "-shared", "-fPIC", "-o", "libcuda.so.1", "cuda.c"]
    subprocess.run(compiler, cwd=besom.folder, check=True)
    besom.write("train.py", "print('loss=1')")
    loading = "import ctypes; cuda = ctypes.CDLL('./libcuda.so.1')"
    add_to_slow(besom, loading)
    besom.run(f"{PLAIN} --preload slow --trials 1", TRAIN)
    add_to_slow(besom, f"{loading}; cuda.cuInit(0)")
    check_refused(besom, "importing slow initialises CUDA")


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "BACKEND"])
def test_a_setting_that_would_come_too_late_is_refused(besom, name):
    add_to_slow(besom, "backend = os.environ.get('BACKEND')")
    besom.write(
        "train.py",
        f"""
        import os
        os.environ["{name}"] = os.environ["CUDA_VISIBLE_DEVICES"] = "77"
        import slow
        os.environ["MKL_NUM_THREADS"] = "78"
        import slow
        print("loss=1")
        """,
    )
    check_refused(besom, f"the script sets {name} before it imports slow")
    besom.run(f"{PLAIN} --preload slow --trials 2", ["env", f"{name}=77", *TRAIN])


@pytest.mark.parametrize(
    ("flags", "command", "reason"),
    [
        ("--reuse", TRAIN, "leave out one of the two"),
        ("--image debian", TRAIN, "cannot be forked into a container"),
        ("--backend slurm", TRAIN, "cannot run on slurm"),
        ("", ["sh", "-c", "python train.py"], "cannot with 'sh' in the command"),
        ("", ["env", "-i", "python", "train.py"], "cannot with '-i'"),
        ("", ["python", "-i", "train.py"], "cannot with '-i'"),
        ("", ["python", "-um"], "cannot with '-um'"),
        ("", ["python"], "cannot with 'python'"),
        ("--preload scikit-learn", TRAIN, "expected names of Python modules"),
    ],
)
def test_what_cannot_be_forked_is_refused_at_load(besom, flags, command, reason):
    error = besom.run(f"{PRELOAD} --trials 1 {flags}", command, status=2).err
    assert "--preload: " in error
    assert reason in error
    assert not (besom.folder / "besom-runs").exists()
