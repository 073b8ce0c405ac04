"""Trials as processes on this machine."""

import os
import signal
import time
from pathlib import Path

import pytest
from namespaces import mounted
from support import FOREVER, assert_quick, column, hold, keepers, proc_file, require, sh

CLASH = "rewriting the same file"
# Trial 1 starts three children that hold its output and a lock, and that outlast SIGTERM.
# Trial 2 scores only if that lock is free, which it is once the last of them is gone.
FAMILY = f"""
exec 9>lock
if [ $BESOM_TRIAL = 2 ]; then flock -n 9 && echo loss=2; exit; fi
flock -n 9 || exit
child='trap "" TERM; echo $$ >>children; exec {FOREVER}'
sh -c "$child" &
(sh -c "$child" &)
setsid sh -c "$child" &
echo loss=1
{hold("go")}
"""


def start_family(besom, flags=""):
    besom.write("family.sh", FAMILY)
    besom.write("children", "")
    tuner = besom.start_run(f"--grace 300ms -p x=1,2 {flags}", ["sh", "family.sh"])
    besom.await_lines("children", 3)
    return tuner


def test_a_trial_that_exits_is_over_only_when_its_descendants_are(besom):
    tuner = start_family(besom)
    besom.touch("go")
    tuner.wait()
    assert not besom.processes()
    assert column(besom.trials(), "value") == [1, 2]


def test_a_stopped_trial_is_over_only_when_its_descendants_are(besom):
    tuner = start_family(besom)
    besom("stop --trial 1")
    tuner.wait()
    assert not besom.processes()
    assert column(besom.trials(), "state") == ["cancelled", "done"]


@pytest.mark.parametrize("flags", ["", "--checkpoints"])
def test_keepers_that_share_a_search_each_find_what_left_their_trial(besom, flags):
    sleeper = f"echo >>up; exec {FOREVER}"
    child = f"trap 'echo $BESOM_TRIAL >>told; exit' TERM; sh -c '{sleeper}' & wait"
    besom.write("child.sh", child)
    flags += " --grace 1h -p x=1..20 -j 20"
    tuner = besom.start_run(flags, sh("setsid sh child.sh & wait"))
    besom.await_lines("up", 20)
    maps = [proc_file(pid, "maps").decode().splitlines() for pid in keepers(besom)]
    books = [line.split()[4] for lines in maps for line in lines if "memfd:roll" in line]
    assert books == books[:1] * 20 and books
    besom("stop", status=None)
    tuner.wait(None)
    assert sorted(map(int, besom.lines("told"))) == list(range(1, 21))


def test_an_interrupted_run_ends_only_when_every_descendant_has(besom):
    tuner = start_family(besom)
    tuner.interrupt()
    tuner.wait(130)
    assert not besom.processes()


@pytest.mark.parametrize("group", [False, True], ids=["tuner", "group"])
def test_nothing_outlives_a_killed_tuner_by_two_seconds(besom, group):
    def outlive_s():
        start_family(besom, "--grace 1h").kill(group=group)
        killed = time.monotonic()
        besom.await_no_processes()
        return time.monotonic() - killed

    assert_quick(outlive_s, 2)


def test_a_killed_keeper_takes_its_processes_along_and_the_trial_runs_again(besom):
    tuner = start_family(besom)
    [keeper] = [pid for pid, name in besom.processes().items() if name == "trial-keeper"]
    os.kill(keeper, signal.SIGKILL)
    besom.await_lines("children", 6)
    besom.touch("go")
    tuner.wait()
    assert not besom.processes()
    assert column(besom.trials(), "value") == [1, 2]
    assert column(besom.trials(), "attempts") == [2, 1]


def test_a_silent_trial_that_ignores_sigterm_is_killed_after_its_grace(besom):
    script = f"trap '' TERM; [ {{trial}} = 2 ] || {FOREVER}; echo loss=1"

    def hang_s():
        besom.run("--trial-timeout 2s --grace 1s -p x=1,2", sh(script))
        hung, after = besom.trials()
        assert (hung["state"], hung["error"]) == ("failed", "timed out after 2s")
        assert hung["ended"] - hung["started"] > 2.9
        assert after["state"] == "done"
        return hung["ended"] - hung["started"]

    assert_quick(hang_s, 8)  # well short of the default grace


def test_a_stopped_trial_has_its_grace_time_to_save(besom):
    script = (
        f"trap 'echo >asked; {hold('go')}; echo saved; exit' TERM; echo >ready; {hold('never')}"
    )
    tuner = besom.start_run("--grace 1h", sh(script))
    besom.await_lines("ready")
    tuner.interrupt()
    besom.await_lines("asked")
    besom.await_trials(stopping=1)
    besom.touch("go")
    tuner.wait(130)
    assert "saved" in besom("logs 1").out


def test_a_free_slot_is_refilled_while_the_other_is_busy(besom):
    script = f"touch began{{trial}}; [ {{trial}} != 1 ] || {hold('began9')}; echo loss=1"
    besom.run("-j 2 -p x=1..9", sh(script))
    assert column(besom.trials(), "state") == ["done"] * 9


def test_no_more_run_at_once_than_was_asked(besom):
    script = f"echo 1 >>changes; {hold('go')}; echo -1 >>changes; echo loss=1"
    tuner = besom.start_run("-j 3 -p x=1..12", sh(script))
    besom.await_lines("changes", 3)
    besom.touch("go")
    tuner.wait()
    changes = list(map(int, besom.lines("changes")))
    assert max(sum(changes[:end]) for end in range(len(changes))) == 3


def on_cpus(besom, count):
    cpus = sorted(os.sched_getaffinity(0))[:count]
    offered = besom("plan --json --minimize loss -p x=1..9999 -- true").json["parallel"]
    require(offered >= count, f"this machine has under {count} CPUs")
    return besom.but(under=["taskset", "-c", ",".join(map(str, cpus))])


@pytest.mark.parametrize(
    ("cpus", "flags", "parallel"),
    [(1, "", 1), (2, "", 2), (2, "--cpus 2", 1), (2, "--cpus 0.5", 4)],
)
def test_what_fits_is_bounded_by_affinity(besom, cpus, flags, parallel):
    plan = on_cpus(besom, cpus)(f"plan --json --minimize loss -p x=1..99 {flags} -- true")
    assert plan.json["parallel"] == parallel


def test_what_fits_is_bounded_by_the_cgroups_quota(besom):
    tmpfs = ["mount", "-t", "tmpfs", "none"]
    with mounted(on_cpus(besom, 2), *tmpfs, at=Path("/sys/fs/cgroup")) as (confined, mock):
        (mock / "cpu.max").write_text("150000 100000\n")
        for version_1 in (mock / "cpu", mock / "cpu,cpuacct"):
            version_1.mkdir()
            (version_1 / "cpu.cfs_quota_us").write_text("150000\n")
            (version_1 / "cpu.cfs_period_us").write_text("100000\n")
        plan = confined("plan --json --minimize loss -p x=1..99 --cpus 0.5 -- true")
    assert plan.json["parallel"] == 3


@pytest.mark.parametrize(("flags", "parallel"), [("", 4), ("--search random", 20), ("-j 9", 9)])
def test_a_learning_search_runs_a_fifth_of_its_budget_at_once(besom, flags, parallel):
    plan = besom(f"plan --json --minimize loss --trials 20 --cpus 0.01 -p x=1..99 {flags} -- true")
    assert plan.json["parallel"] == parallel


def test_a_trial_that_can_never_fit_is_refused_at_once(besom):
    run = on_cpus(besom, 1).run("--cpus 2", ["true"], status=3)
    assert "needs 2 CPUs" in run.err
    assert not os.listdir(besom.folder)


@pytest.mark.parametrize(
    ("parallel", "variables", "threads"),
    [
        (1, {}, "2,2,2"),
        (2, {}, "1,1,1"),
        (4, {}, "1,1,1"),
        (1, {"MKL_NUM_THREADS": "7"}, "2,7,2"),
        (1, {"OMP_NUM_THREADS": "7"}, "7,,"),
    ],
)
def test_trials_share_the_cpus_unless_the_user_set_thread_counts(
    besom, parallel, variables, threads
):
    script = "echo $OMP_NUM_THREADS,$MKL_NUM_THREADS,$OPENBLAS_NUM_THREADS >>got; echo loss=1"
    on_cpus(besom, 2).but(**variables).run(f"-j {parallel} -p x=1..4", sh(script))
    assert besom.lines("got") == [threads] * 4


def test_a_trial_reads_no_input_and_has_default_signals(besom):
    besom.run("", sh("cat; grep -E '^Sig(Ign|Blk)' /proc/self/status >signals; echo loss=1"))
    standard_signals = (1 << 31) - 1
    assert [int(line.split()[1], 16) & standard_signals for line in besom.lines("signals")] == [
        0,
        0,
    ]


def run_writers(besom, write):
    """Eight trials, two at once, of which the first spans all the others."""
    script = f"{write}; touch {{trial_dir}}/../{{trial}}.ran; "
    script += f"[ {{trial}} != 1 ] || {hold('{trial_dir}/../8.ran')}; echo loss=1"
    return besom.run("-j 2 -p x=1..8", sh(script))


def test_rewriting_one_file_is_pointed_out_once(besom):
    run = run_writers(besom, "echo {x} >model.pt; sleep 0.05")
    [notice] = [line for line in run.err.splitlines() if CLASH in line]
    assert "model.pt" in notice
    assert "{trial_dir}" in notice


@pytest.mark.parametrize(
    "write",
    [
        "echo a >{trial_dir}/model.pt; echo b >{trial_dir}/model.pt",
        "echo a >model-{x}.pt; sleep 0.02; echo b >model-{x}.pt",
        "echo {x} >>results.csv",
    ],
)
def test_files_of_their_own_and_appends_are_no_clash(besom, write):
    assert CLASH not in run_writers(besom, write).err


def test_trials_that_take_turns_are_no_clash(besom):
    assert CLASH not in besom.run("-p x=1..4", sh("echo {x} >model.pt; echo loss=1")).err
