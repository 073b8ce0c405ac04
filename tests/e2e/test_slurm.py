"""What is particular to Slurm, on a real one. Wrappers around its commands inject the faults."""

import dataclasses
import json
import shutil
import sys
import time

import pytest
from engines import slurm as real_slurm
from gates import await_reason, outcomes
from support import FOREVER, column, hold, sh, wait_until
from test_contract import await_reports, lose_machine

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("slurm")]

GATED = f"echo loss=5; {hold('go')}; echo loss=1"
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
FORGETFUL = '"$real" "$@" | grep -Ev "[|](COMPLETED|FAILED|CANCELLED|TIMEOUT|PREEMPTED)[|]"; true'


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with real_slurm.running(tmp_path_factory.mktemp("slurm")) as running:
        yield running


@pytest.fixture
def besom(besom, slurm):
    (besom.root / "bin").mkdir()
    attached = slurm.attach(besom).but(PATH=f"{besom.root}/bin:{besom.env['PATH']}")
    yield dataclasses.replace(attached, run_flags=slurm.flags)
    wait_until(lambda: not slurm.jobs(), "Slurm to have no job")


def wrap(besom, name, script):
    """In `script`, $real is the true command and $call counts the calls, which go in NAME.calls."""
    calls = besom.folder / f"{name}.calls"
    path = besom.root / "bin" / name
    path.write_text(
        f'#!/bin/sh\nreal={shutil.which(name)}\necho "$*" >>{calls}\n'
        f"call=$(wc -l <{calls})\n{script}\n"
    )
    path.chmod(0o755)


def write(besom, **experiment):
    besom.write("e.yaml", json.dumps(experiment))
    return "e.yaml"


def raw_files(besom):
    return list(besom.folder.rglob(".slurm*"))


def test_200_trials_while_squeue_fails_and_sbatch_loses_a_reply(besom):
    wrap(
        besom,
        "sbatch",
        f"""
        "$real" "$@" || exit
        case "$*" in *-50-1\\ *) echo '{TIMED_OUT}' >&2; exit 1 ;; esac""",
    )
    wrap(
        besom,
        "squeue",
        """
        mkdir asking || touch overlapped; trap 'rmdir asking' EXIT
        [ $((call % 4)) != 0 ] || { echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1; }
        "$real" "$@" """,
    )
    flags = "-p x=0.0..1.0 --search random --trials 200 -j 40"
    tuner = besom.start_run(flags, sh("echo {trial} >>ran; echo loss={x}"))
    wait_until(lambda: not tuner.is_running, "200 trials", 300)
    tuner.wait()
    assert outcomes(besom) == [("done", 1)] * 200
    assert sorted(map(int, besom.lines("ran"))) == list(range(1, 201))
    assert len(besom.lines("sbatch.calls")) == 200
    queries = besom.lines("squeue.calls")
    assert 4 <= len(queries) < 150
    assert len(set(queries)) == 1
    assert not (besom.folder / "overlapped").exists()
    assert not raw_files(besom)


def test_a_job_that_turns_up_after_it_was_sent_again_runs_the_command_once(besom, slurm):
    wrap(
        besom,
        "sbatch",
        f"""
        [ $call != 1 ] || {{ echo '{TIMED_OUT}' >&2; exit 1; }}
        cat >script; "$real" "$@" <script; "$real" --hold "$@" <script; "$real" "$@" <script
        """,
    )
    tuner = besom.start_run("", sh(f"echo once >>ran; {GATED}"))
    await_reports(besom, 1)
    wait_until(lambda: slurm.show("State") == ["RUNNING"], "the copies to go")
    besom.touch("go")
    tuner.wait()
    assert besom.lines("ran") == ["once"]
    assert outcomes(besom) == [("done", 1)]


def test_both_copies_of_a_waiting_job_are_cancelled(besom, slurm):
    wrap(besom, "sbatch", 'cat >script; "$real" "$@" <script; "$real" "$@" <script')
    tuner = besom.start_run("-o options=--hold", sh("touch ran"))
    await_reason(besom, "JobHeldUser (`scontrol release`")
    assert len(slurm.jobs()) == 2
    tuner.interrupt()
    tuner.wait(130)
    assert not slurm.jobs()
    assert not (besom.folder / "ran").exists()


def test_a_submit_cap_makes_trials_wait_and_is_filled(besom, slurm):
    wrap(
        besom,
        "sbatch",
        """
        exec 9>cap; flock 9; [ "$(squeue -h | wc -l)" -ge 2 ] || exec "$real" "$@"
        echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2
        echo 'sbatch: error: Batch job submission failed: Job violates accounting/QOS policy' >&2
        exit 1""",
    )
    tuner = besom.start_run("-p x=1..5 -j 4", sh(GATED))
    await_reports(besom, 2)
    await_reason(besom, "QOSMaxSubmitJobPerUserLimit")
    besom.touch("go")
    tuner.wait()
    assert outcomes(besom) == [("done", 1)] * 5


@pytest.mark.parametrize(
    ("what", "state", "back", "reason"),
    [
        ("partition=main", "down", "up", "PartitionDown"),
        ("partition=main", "drain", "up", "inactive or drain"),
        ("node=n[1-2]", "drain", "resume", "ReqNodeNotAvail|DRAINED"),
    ],
)
def test_what_is_merely_down_is_waited_for(besom, slurm, what, state, back, reason):
    why = ["reason=test"] if what.startswith("node") else []
    slurm("scontrol", "update", what, f"state={state}", *why)
    try:
        tuner = besom.start_run("", sh("echo loss=1"))
        wait_until(
            lambda: any(part in besom("why", status=None).out for part in reason.split("|")), reason
        )
    finally:
        slurm("scontrol", "update", what, f"state={back}")
    tuner.wait()
    assert outcomes(besom) == [("done", 1)]


def test_a_time_limit_beyond_the_partitions_can_never_run(besom):
    assert "`time_limit`" in besom.run("-o time_limit=2h", sh("echo loss=1"), status=3).err


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        ("", "1:00:00"),
        ("-o partition=endless", "1-00:00:00"),
        ("-o 'options=-p endless'", "1-00:00:00"),
        ("-o 'options=-p endless -t 7'", "7:00"),
        ("-o time_limit=90s", "2:00"),
        ("--trial-timeout 10m --grace 5", "12:00"),
    ],
)
def test_every_job_has_a_time_limit(besom, flags, limit):
    run = besom.run(flags, sh("squeue -h -j $SLURM_JOB_ID -o %l >limit; echo loss=1"))
    assert besom.lines("limit") == [limit]
    assert ("one day" in run.err) == (limit == "1-00:00:00")


def test_later_jobs_follow_a_changed_time_out(besom):
    script = f"squeue -h -j $SLURM_JOB_ID -o %l >>limits; {hold('go')}; echo loss=1"
    tuner = besom.start_run("-p x=1..2 --trial-timeout 10m --grace 5", sh(script))
    besom.await_lines("limits")
    besom("set trial_timeout=30m")
    besom.touch("go")
    tuner.wait()
    assert besom.lines("limits") == ["12:00", "32:00"]


def test_a_job_that_cannot_be_cancelled_is_no_silent_wait(besom):
    wrap(besom, "scancel", "echo Access/permission denied >&2; exit 1")
    tuner = besom.start_run("--trial-timeout 1 --grace 0", sh(f"echo loss=1; {hold('go')}"))
    tuner.await_err("scancel is refused the right")
    wait_until(lambda: "has yet to confirm its end" in besom("why").out, "the reason")
    besom.touch("go")
    tuner.wait(1)


def test_needs_and_options_reach_slurm(besom):
    backend = {"type": "slurm", "gpu_type": "tiny", "options": ["--comment", "a $b; c"]}
    flags = f"{write(besom, backend=backend)} --cpus 1.5 --memory 300M --gpus 0.5"
    script = 'echo "<$CUDA_VISIBLE_DEVICES>"; scontrol show job $SLURM_JOB_ID; echo loss=1'
    run = besom.run(flags, sh(script))
    log = besom("logs 1").out
    for part in ("<0>", "NumCPUs=2", "Node=300M", "gpu:tiny:1", "Requeue=0", "Comment=a $b; c"):
        assert part in log
    assert "rounded up" in run.err
    besom.run("-o gpu_type=huge --gpus 1", sh("echo loss=1"), status=3)


@pytest.mark.parametrize(
    "options", ["--array=1-3", "--arr 1", "-Jx", "-HW", "--output x", "--requeue", "x.sh", "-H :"]
)
def test_options_that_would_break_besom_are_refused(besom, options):
    run = besom.run(f"-o 'options={options}'", sh("echo loss=1"), status=2)
    assert "' out of options, since " in run.err


@pytest.mark.parametrize(
    ("flags", "said"),
    [("-o partition=nope", "invalid partition"), ("-o options=--nope", "unrecognized option")],
)
def test_what_sbatch_refuses_for_every_job_is_a_mistake(besom, flags, said):
    assert said in besom.run(f"{flags} -p x=1..9 -j 3", sh("echo loss=1"), status=2).err
    assert not raw_files(besom)


def test_variables_for_other_jobs_do_no_harm(besom):
    harmful = besom.but(
        SBATCH_ARRAY_INX="1-3",
        SBATCH_WAIT="1",
        SBATCH_JOB_NAME="other",
        SBATCH_EXPORT="NONE",
        SBATCH_REQUEUE="1",
        SQUEUE_PARTITION="urgent",
        SCANCEL_NAME="other",
        SBATCH_PARTITION="endless",
        KEPT="kept",
    )
    script = f"echo $KEPT $SLURM_JOB_PARTITION $SLURM_ARRAY_TASK_ID >>ran; echo loss=1; {FOREVER}"
    tuner = harmful.start_run("", sh(script))
    await_reports(besom, 1)
    tuner.interrupt()
    tuner.wait(130)
    assert besom.lines("ran") == ["kept endless"]


def test_a_tuner_within_an_allocation_lends_its_trials_nothing_of_it(besom):
    inside = besom.but(under=["srun", "--cpus-per-task=3", "--mem=900M", "--gres=gpu:1"])
    script = "srun sh -c 'echo $SLURM_CPUS_ON_NODE $SLURM_MEM_PER_NODE $CUDA_VISIBLE_DEVICES' >ran"
    inside.run("", sh(f"{script}; echo loss=1"))
    assert besom.lines("ran") == ["1"]


WORKERS = """echo $SLURMD_NODENAME >>main; echo loss=1
    srun $BESOM_WORKERS_1 sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES' >workers"""


@pytest.mark.parametrize(("flags", "seen"), [("", ""), ("-o options=--gres=gpu:2", "0,1")])
def test_a_trial_sees_only_the_gpus_that_slurm_gave_it(besom, flags, seen):
    besom.run(flags, sh('echo "${CUDA_VISIBLE_DEVICES-all}" >seen; echo loss=1'))
    assert (besom.folder / "seen").read_text() == f"{seen}\n"


def test_a_trial_that_fits_one_node_gets_one(besom):
    resources = {"cpus": 1, "workers": {"count": 4, "cpus": 0.5, "gpus": 0.25}}
    run = besom.run(write(besom, resources=resources), sh(WORKERS))
    (main,) = besom.lines("main")
    assert besom.lines("workers") == [f"{main} 0"] * 4
    assert "rounded up" not in run.err


def test_bundles_go_over_several_nodes(besom):
    workers = {"count": 2, "cpus": 2, "gpus": 1, "memory": "1G"}
    run = besom.run(write(besom, resources={"cpus": 3, "workers": workers}), sh(WORKERS))
    (main,) = besom.lines("main")
    (other,) = {"n1", "n2"} - {main}
    assert sorted(besom.lines("workers")) == [f"{other} 0", f"{other} 1"]
    assert "srun $BESOM_WORKERS_1" in run.err


def test_a_trial_over_several_nodes_is_stopped_on_all(besom, slurm):
    resources = {"cpus": 3, "workers": {"count": 1, "cpus": 3}}
    script = f"srun $BESOM_WORKERS_1 sh -c 'echo loss=1; {FOREVER}'"
    tuner = besom.start_run(write(besom, resources=resources), sh(script))
    await_reports(besom, 1)
    tuner.interrupt()
    tuner.wait(130)
    assert not slurm.jobs()


def test_bundles_that_need_more_nodes_than_there_are_can_never_run(besom):
    flags = write(besom, resources={"cpus": 3, "workers": {"count": 2, "cpus": 3}})
    assert "need 3 nodes" in besom.run(flags, sh("echo loss=1"), status=3).err


def test_the_command_runs_once_on_the_nodes_that_options_ask_for(besom):
    script = "echo once >>ran; srun sh -c 'echo $SLURMD_NODENAME' >nodes; echo loss=1"
    besom.run("--cpus 2 -o 'options=--nodes=2 --ntasks-per-node=2'", sh(script))
    assert besom.lines("ran") == ["once"]
    assert sorted(besom.lines("nodes")) == ["n1", "n1", "n2", "n2"]


def test_grace_is_for_all_processes_and_does_not_depend_on_kill_wait(besom, slurm):
    child = f"trap '{hold('go')}; touch saved; exit' TERM; echo loss=1; {FOREVER} & wait"
    tuner = besom.start_run("--grace 100", sh(f'sh -c "{child}"; true'))
    await_reports(besom, 1)
    tuner.interrupt()
    (spool,) = raw_files(besom)
    wait_until(lambda: "CANCELLED" in (spool / "messages").read_text(), "SIGTERM")
    assert slurm.show("State") == ["RUNNING"]  # so KillWait has not begun
    besom.touch("go")
    tuner.wait(130)
    assert (besom.folder / "saved").exists()


def test_a_suspended_job_can_be_stopped(besom, slurm):
    tuner = besom.start_run("--grace 1", sh(f"echo loss=1; {FOREVER}"))
    await_reports(besom, 1)
    slurm("scontrol", "suspend", *slurm.show("JobID"))
    tuner.interrupt()
    tuner.wait(130)
    assert not slurm.jobs()


def test_a_signal_for_the_batch_script_reaches_the_command(besom, slurm):
    script = f"""trap 'kill -INT $$' USR1; trap 'echo loss=1; exit 0' INT
        echo loss=5; while :; do {FOREVER} & wait; done"""
    tuner = besom.start_run("", sh(script))
    await_reports(besom, 1)
    slurm("scancel", "--batch", "--signal=USR1", *slurm.show("JobID"))
    tuner.wait()
    assert besom("best --json").json["value"] == 1


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("kill -SEGV $$", "ended by signal 11 (Segmentation fault)"),
        ("trap '' TERM; kill 0", None),
        ("exit 255", "exited with status 255"),
    ],
)
def test_the_commands_own_end_is_told(besom, script, error):
    besom.run("", sh(f"ulimit -c 0; echo loss=1; {script}"), status=1 if error else 0)
    assert [(t["attempts"], t["error"]) for t in besom.trials()] == [(1, error)]


def test_a_status_is_not_lost_to_a_signal_that_comes_with_the_end(besom):
    besom.run("-p x=1..24 --search grid -j 8", sh("echo loss=1; trap '' TERM; kill 0"))
    assert column(besom.trials(), "state") == ["done"] * 24


@pytest.mark.parametrize("blow", ["scancel", "signal", "node"])
def test_a_job_that_is_ended_from_outside_runs_again(besom, slurm, blow):
    tuner = besom.start_run("", sh(f"trap 'exit 0' TERM; {GATED}"))
    await_reports(besom, 1)
    if blow == "node":
        node = f"node={slurm.show('NodeList')[0]}"
        slurm("scontrol", "update", node, "state=down", "reason=test")
        slurm("scontrol", "update", node, "state=resume")
    else:
        how = ["--full", "--signal=TERM"] if blow == "signal" else []
        slurm("scancel", *how, *slurm.show("JobID"))
    wait_until(lambda: outcomes(besom) == [("running", 2)], "a second attempt")
    besom.touch("go")
    tuner.wait()
    assert ("node failed" if blow == "node" else "cancelled from outside") in besom("logs 1").out
    assert "slurmstepd" not in besom("logs 1").out


@pytest.mark.parametrize(("state", "key"), [("TIMEOUT", "time_limit"), ("OUT_OF_MEMORY", "memory")])
def test_slurms_verdict_outranks_a_clean_exit(besom, state, key):
    wrap(besom, "squeue", f'"$real" "$@" | sed "s/|COMPLETED|/|{state}|/"')
    besom.run("", sh("echo loss=1"), status=1)
    (trial,) = besom.trials()
    assert trial["attempts"] == 1
    assert f"`{key}`" in trial["error"]


def test_a_completing_job_keeps_its_place(besom):
    wrap(
        besom,
        "squeue",
        """
        [ ! -e go ] || exec "$real" "$@"
        "$real" "$@" | sed "s/|COMPLETED|/|COMPLETING|/" | tee -a shown""",
    )
    tuner = besom.start_run("-p x=1..2 --search grid", sh("echo loss=1"))
    wait_until(lambda: len(besom.lines("squeue.calls")) >= 5, "several queries")
    assert outcomes(besom)[0][0] != "done"
    assert len(besom.trials()) == 1
    besom.touch("go")
    tuner.wait()


PAST_SETTLING_S = 6  # for 5 s, an earlier tuner's job may be missing from the listings


def hide_cluster(besom):
    """Until the file `answers` exists. What squeue showed is in `shown`."""
    hidden = "s/[|](RUNNING|COMPLETING|COMPLETED)[|]/|REVOKED|/"
    script = (
        f'[ ! -e answers ] || exec "$real" "$@"; "$real" "$@" | sed -E "{hidden}" | tee -a shown'
    )
    wrap(besom, "squeue", script)


def test_a_job_on_a_cluster_that_does_not_answer_is_not_run_again(besom):
    hide_cluster(besom)
    besom.run("", sh("until grep -qs REVOKED shown; do sleep 0.1; done; sleep 3; echo loss=1"))
    assert outcomes(besom) == [("done", 1)]


def leave_a_job_out_of_sight(besom, rest):
    tuner = besom.start_run("", sh(f"echo loss=5; {rest}"))
    await_reports(besom, 1)
    lose_machine(besom, tuner)
    hide_cluster(besom)


def test_resume_adopts_a_job_on_a_cluster_that_does_not_answer(besom):
    leave_a_job_out_of_sight(besom, f"{hold('go')}; echo loss=1")
    tuner = besom.start("resume")
    time.sleep(PAST_SETTLING_S)
    besom.touch("go")
    tuner.wait()
    assert outcomes(besom) == [("done", 1)]


def test_clean_waits_for_a_cluster_that_does_not_answer(besom, slurm):
    leave_a_job_out_of_sight(besom, FOREVER)
    cleaner = besom.start("clean")
    time.sleep(PAST_SETTLING_S)
    besom.touch("answers")
    assert "removed 1 " in cleaner.wait().out
    assert slurm.jobs() == []


def test_a_copy_of_the_folder_leaves_the_originals_jobs_alone(besom, slurm):
    besom.run(
        "--name e -p x=1..2 --trials 1", sh(f"[ {{trial}} = 1 ] || {{ {GATED}; }}; echo loss=1")
    )
    original, copy = besom.folder / "besom-runs/e", besom.folder / "besom-runs/copy"
    shutil.copytree(original, copy)
    (copy / "has-jobs").touch()
    tuner = besom.start("resume e --trials 2")
    wait_until(slurm.jobs, "the job")
    for command in ("resume copy --trials 2", "clean copy"):
        assert f"is a copy of {original}, which is running" in besom(command, status=2).err
    assert besom("clean").out == "nothing was left running\n"
    besom.touch("go")
    tuner.wait()
    assert column(besom("trials e --json").json_lines, "attempts") == [1, 1]
    besom("resume copy")
    original.rename(original.with_name("moved"))
    besom("resume moved")


def test_a_time_out_that_comes_after_the_end_spoils_no_result(besom):
    wrap(besom, "squeue", '[ ! -e ended ] || { rm ended; sleep 5; }; "$real" "$@"')
    besom.run("--trial-timeout 4", sh("touch ended; echo loss=1"))
    assert outcomes(besom) == [("done", 1)]


def test_files_that_show_late_are_waited_for(besom, slurm):
    """The job hides its last line and its status, as NFS may, until the test puts them back."""
    script = f"""echo loss=5; {hold("go")}; cd $BESOM_TRIAL_DIR/.slurm-1
        for name in output status; do cp $name copy; mv $name real-$name; mv copy $name; done
        echo loss=1; ln -sf /dev/null status"""
    wrap(besom, "squeue", '"$real" "$@" >listed; cat listed')
    tuner = besom.start_run("", sh(script))
    await_reports(besom, 1)
    (spool,), (job,) = raw_files(besom), slurm.show("JobID")
    besom.touch("go")
    wait_until(lambda: any(f"|{job}|COMPLETED" in row for row in besom.lines("listed")), "its end")
    with (spool / "real-status").open("a") as status:
        print(0, (spool / "real-output").stat().st_size, file=status)
    for name in ("status", "output"):
        assert outcomes(besom) == [("running", 1)]
        (spool / f"real-{name}").replace(spool / name)
    tuner.wait()
    assert besom("best --json").json["value"] == 1


def test_jobs_that_slurm_has_forgotten_still_give_their_results(besom, slurm):
    script = f"trap 'exit 0' TERM; {GATED}; [ {{x}} != 2 ] || exit 7"
    tuner = besom.start_run("-p x=1..3 --search grid -j 3", sh(script))
    await_reports(besom, 3)
    lose_machine(besom, tuner)
    slurm("scancel", *(f"--name={name}" for name in slurm.jobs() if name.endswith("-3-1")))
    wait_until(lambda: len(slurm.jobs()) == 2, "the third job to end")
    besom.touch("go")
    wait_until(lambda: not slurm.jobs(), "all jobs to end")
    wrap(besom, "squeue", FORGETFUL)
    besom("resume")
    assert outcomes(besom) == [("done", 1), ("failed", 1), ("done", 2)]
    assert column(besom.trials(), "error") == [None, "exited with status 7", None]
    assert not raw_files(besom)


def test_a_job_that_clean_ended_is_no_result(besom):
    tuner = besom.start_run("", sh(f"trap 'exit 0' TERM; {GATED}"))
    await_reports(besom, 1)
    lose_machine(besom, tuner)
    besom("clean")
    besom.touch("go")
    besom("resume")
    assert [(t["attempts"], t["value"]) for t in besom.trials()] == [(2, 1)]


@pytest.mark.parametrize("name", ["50%j 'x'", "a\\%j"])
def test_a_folder_may_have_any_name(besom, name):
    (besom.folder / name).mkdir()
    within = besom.but(folder=besom.folder / name)
    within.run("", sh("echo loss=1"))
    assert outcomes(within) == [("done", 1)]


def test_a_folder_that_the_nodes_lack_is_explained(besom):
    (besom.folder / "own").mkdir()
    private = ["unshare", "--mount", *sh('mount -t tmpfs none own && exec "$@"')]
    run = besom.but(under=private, BESOM_HOME="own").run("", sh("echo loss=1"), status=1)
    assert "set BESOM_HOME to a folder that all nodes share" in run.err


def test_much_output_arrives_whole(besom):
    source = "for i in range(300000): print(f'epoch={i} loss={i}')"
    besom.run("", [sys.executable, "-c", source])
    assert [(t["reports"], t["value"]) for t in besom.trials()] == [(300000, 299999)]
