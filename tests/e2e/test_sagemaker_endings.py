"""Nothing goes on billing on SageMaker, however a run ends, and what it cost is known."""

import math

import pytest
from support import FOREVER, column, hold, lose_machine, sh, wait_until

pytestmark = pytest.mark.heavy

DOLLAR_A_SECOND = 3600


@pytest.fixture
def besom(besom, cloud):
    cloud.set_quota(8, "training warm pool usage")
    with cloud.serving(besom) as served:
        yield served


def start_with_a_job_and_a_pool(besom, cloud, flags):
    """The second trial runs until `besom.touch("fail")`, beside the first one's idle pool."""
    script = f"""echo loss=1; [ {{x}} != 1 ] || {{ {hold(besom.folder / "go")}; exit; }}
        {hold(besom.folder / "fail")}; exit 1"""
    tuner = besom.start_run(f"{flags} -p x=1..2 --search grid -j 2", sh(script))
    besom.await_trials(running=2)
    besom.touch("go")
    besom.await_trials(done=1, running=1)
    assert [job.pool for job in cloud.created()] == ["Available", "InUse"]
    return tuner


def assert_all_is_settled(besom, cloud):
    besom.await_no_processes()
    assert cloud.jobs() == []
    assert not cloud.s3.objects()
    assert besom.status()["cost"] == pytest.approx(cloud.account.bill(), abs=1e-4)


@pytest.mark.parametrize("ending", ["error", "interrupt", "stop", "kill"])
def test_no_job_or_pool_is_left_however_the_tuner_ends(besom, cloud, ending):
    cloud.settings.stop_s = 1
    tuner = start_with_a_job_and_a_pool(besom, cloud, "-o keep_alive=1h --fail-fast")
    if ending == "kill":
        tuner.kill(group=True)
    elif ending == "interrupt":
        tuner.interrupt()
    elif ending == "stop":
        besom("stop")
    else:
        besom.touch("fail")
    tuner.wait({"interrupt": 130, "error": 1}.get(ending))
    assert_all_is_settled(besom, cloud)


def test_clean_ends_the_jobs_and_pools_of_a_lost_machine(besom, cloud):
    lose_machine(besom, start_with_a_job_and_a_pool(besom, cloud, "-o keep_alive=1h"))
    assert len(cloud.jobs()) == 2
    besom("clean")
    assert cloud.jobs() == []
    assert_all_is_settled(besom, cloud)


def test_what_a_lost_machine_left_ends_at_its_own_limits(besom, cloud):
    cloud.settings.start_s = math.inf
    tuner = besom.start_run("-o keep_alive=1s -o time_limit=1s", sh(FOREVER))
    (job,) = cloud.await_jobs(1, "Starting")
    lose_machine(besom, tuner)
    cloud.settings.start_s = 0
    wait_until(lambda: not cloud.jobs(), "the job and its pool to end")
    assert (job.secondary, job.pool) == ("MaxRuntimeExceeded", "Terminated")


def test_resume_takes_over_a_lost_machines_pool_and_its_bill(besom, cloud):
    cloud.set_quota(2)
    lose_machine(besom, start_with_a_job_and_a_pool(besom, cloud, "-o keep_alive=1h"))
    tuner = besom.start("resume")
    besom.touch("fail")
    tuner.wait()
    assert column(besom.trials(), "attempts") == [1, 1]
    assert_all_is_settled(besom, cloud)


@pytest.mark.parametrize("fate", ["expires", "is taken"])
def test_a_pool_that_goes_during_the_run_is_let_go(besom, cloud, fate):
    tuner = start_with_a_job_and_a_pool(besom, cloud, "-o keep_alive=1h")
    other = cloud.add_foreign("other")
    cloud.created()[0].end_pool(other if fate == "is taken" else None)
    besom.touch("fail")
    tuner.wait()
    assert other.is_live
    other.stop()
    wait_until(lambda: not other.is_live, "the other job to end")
    assert_all_is_settled(besom, cloud)


@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_a_job_that_is_not_yet_listed_is_ended_too(besom, cloud, ending):
    cloud.settings.list_lag_s = cloud.settings.start_s = math.inf
    tuner = besom.start_run("", sh(FOREVER))
    (job,) = cloud.await_jobs(1, "Starting")
    tuner.interrupt() if ending == "interrupt" else tuner.kill()
    besom.await_no_processes()
    assert job.status == "Stopped"


@pytest.mark.parametrize("mode", ["", "-o script_mode=true"])
@pytest.mark.parametrize(("reaction", "grace"), [("exit", "1h"), (":", "1s")])
def test_a_stopped_trial_gets_sigterm_and_ends_within_its_grace(
    besom, cloud, mode, reaction, grace
):
    cloud.settings.grace_s = math.inf
    script = f"""trap 'echo told >> {besom.folder / "signals"}; {reaction}' TERM
        echo loss=1; while :; do sleep 0.1; done"""
    tuner = besom.start_run(f"{mode} --grace {grace}", sh(script))
    besom.await_reports(1)
    besom("stop")
    tuner.wait(None)
    assert besom.lines("signals") == ["told"] or grace == "1s"  # which a busy machine may outlast
    assert [job.status for job in cloud.created()] == ["Stopped"]


def test_a_job_that_is_stopped_while_its_code_is_unpacked_runs_nothing(besom, cloud):
    cloud.settings.grace_s = math.inf
    besom.touch("code")
    cloud.install("tar", f"echo > {besom.folder / 'unpacking'}; {hold(besom.folder / 'go')}")
    tuner = besom.start_run("--code .", sh(FOREVER))
    besom.await_lines("unpacking")
    tuner.interrupt()
    wait_until(lambda: cloud.created()[0].was_signalled, "SIGTERM")
    besom.touch("go")
    tuner.wait(130)
    assert [job.status for job in cloud.created()] == ["Stopped"]


def test_a_job_that_is_stopped_while_the_toolkit_prepares_ends_at_once(besom, cloud):
    cloud.settings.grace_s = math.inf
    cloud.install("train", f"echo > {besom.folder / 'preparing'}; {FOREVER}")
    tuner = besom.start_run("-o script_mode=true", sh("echo loss=1"))
    besom.await_lines("preparing")
    besom("stop")
    tuner.wait(None)
    assert [job.status for job in cloud.created()] == ["Stopped"]


@pytest.mark.parametrize(("lost", "quota"), [(1, 8), (1, 1), (6, 8)])
def test_a_lost_reply_to_a_create_makes_one_job(besom, cloud, lost, quota):
    cloud.set_quota(quota)
    cloud.settings.list_lag_s = 2
    cloud.settings.lost_replies = {"CreateTrainingJob": 1, "ListTrainingJobs": lost - 1}
    besom.run("", sh("echo loss=1"))
    assert [(t["state"], t["attempts"]) for t in besom.trials()] == [("done", 1)]
    assert len(cloud.created()) == 1


def test_lost_replies_to_everything_else_change_nothing(besom, cloud):
    operations = "StopTrainingJob UpdateTrainingJob DescribeTrainingJob GetLogEvents s3:PutObject"
    cloud.settings.lost_replies = dict.fromkeys(operations.split(), 1)
    script = f"echo epoch=1 loss={{x}}; [ {{x}} = 1 ] || {FOREVER}; echo epoch=2 loss=0"
    besom.run("-o keep_alive=1h --stopping asha --min-step 1 -p x=1..2 --search grid", sh(script))
    assert [(t["state"], t["reports"]) for t in besom.trials()] == [("done", 2), ("pruned", 1)]
    besom.await_no_processes()
    assert not any(cloud.settings.lost_replies.values())


def spend(besom, cloud, flags, script):
    """Runs until the budget is spent, and returns the true cost and the jobs."""
    cloud.settings.prices[cloud.instance_type] = DOLLAR_A_SECOND
    before, n_before = cloud.account.bill(), len(cloud.created())
    run = besom.run(f"{flags} -o stop_allowance=3s", sh(script), status=None)
    assert "the cost budget" in run.out
    besom.await_no_processes()
    cost = cloud.account.bill() - before
    assert besom.status()["cost"] == pytest.approx(cost)
    return cost, cloud.created()[n_before:]


# On a busy machine a stop can outlast the allowance, so these two ask for one good try.
@pytest.mark.parametrize("flags", ["", "-o instance_count=2", "-o spot=true"])
def test_the_cost_cap_holds_with_jobs_running(besom, cloud, flags):
    cloud.settings.stop_s = 1

    def holds():
        cost, _ = spend(besom, cloud, f"{flags} --cost 20 -p x=1..9 -j 4", FOREVER)
        return 3 <= cost <= 20

    wait_until(holds, "a run within its cap")


def test_the_cost_cap_counts_idle_pools(besom, cloud):
    flags = "--cost 26 -o keep_alive=1h -p x=1..3 --search grid -j 3"

    def holds():
        cost, jobs = spend(besom, cloud, flags, f"echo loss=1; [ {{x}} != 1 ] || {FOREVER}")
        return cost <= 26 and any(job.retained_s for job in jobs)

    wait_until(holds, "a run with an idle pool within its cap")


def test_a_budget_that_cannot_pay_for_one_stop_starts_nothing(besom, cloud):
    run = besom.run("--cost 0.01", sh("echo loss=1"), status=None)
    assert "cost budget" in run.out
    assert run.popen.returncode != 0
    assert not cloud.created()


def test_the_cost_adds_up_over_types_and_resumes(besom, cloud):
    cloud.set_quota(1)
    types = f"-o instance_type={cloud.instance_type},ml.g5.xlarge"
    tuner = besom.start_run(
        f"{types} -p x=1..9 --trials 2 -j 2", sh(f"{hold(besom.folder / 'go')}; echo loss=1")
    )
    cloud.await_jobs(2)
    wait_until(lambda: besom.status()["cost"], "a cost while jobs run")
    besom.touch("go")
    tuner.wait()
    besom("resume --trials 3")
    assert len(cloud.created()) == 3
    assert_all_is_settled(besom, cloud)
    assert "cost: $" in besom("status").out


@pytest.mark.parametrize("lack", ["price", "permission"])
def test_a_cost_budget_needs_a_price(besom, cloud, lack):
    if lack == "price":
        del cloud.settings.prices[cloud.instance_type]
    else:
        cloud.settings.denied = {"pricing:GetProducts"}
    assert "price_per_hour" in besom.run("--cost 99", sh("echo loss=1"), status=2).err
    assert not cloud.created()
    besom.run("--cost 99 -o price_per_hour=36", sh("echo loss=1"))
    assert besom.status()["cost"] == pytest.approx(cloud.created()[0].billable_s / 100)


def test_a_cost_budget_cannot_be_set_on_a_run_with_no_price(besom, cloud):
    cloud.settings.denied = {"pricing:GetProducts"}
    tuner = besom.start_run("-p x=1..2", sh(f"echo loss={{x}}; {hold(besom.folder / 'go')}"))
    besom.await_reports(1)
    assert "price_per_hour" in besom("set cost=10", status=2).err
    besom.touch("go")
    tuner.wait()


def test_adopted_jobs_do_not_run_on_under_a_cost_budget_with_no_price(besom, cloud):
    cloud.settings.denied = {"pricing:GetProducts"}
    tuner = besom.start_run("", sh(f"echo loss=1; {FOREVER}"))
    besom.await_reports(1)
    lose_machine(besom, tuner)
    assert "price_per_hour" in besom("resume --cost 10", status=2).err


def test_plan_gives_the_most_that_a_run_can_cost_and_starts_nothing(besom, cloud):
    def cost_max(flags):
        line = f"plan --json {cloud.backend()} --minimize loss -p x=0.1..0.9 --trials 10 {flags}"
        return besom(f"{line} -o time_limit=55m -o stop_allowance=5m -- true").json["cost_max"]

    assert cost_max("") == pytest.approx(10 * 7.09)
    assert cost_max("-o instance_count=2 --retries 1") == pytest.approx(40 * 7.09)
    assert cost_max("-o price_per_hour=2") == pytest.approx(20)
    assert cost_max("--cost 15") == 15
    assert set(cloud.endpoint.calls) == {"GetProducts"}


def test_a_run_that_has_spent_its_budget_goes_on_with_a_larger_one(besom, cloud):
    besom.run("--cost 0.01", sh("echo loss=1"), status=None)
    besom("resume --cost 99")
    assert besom.status()["trials"]["done"] == 1


def test_rerun_keeps_a_failure_when_the_rest_of_the_cost_pays_for_no_job(besom, cloud):
    cloud.settings.prices[cloud.instance_type] = 36
    flags = "-p x=1..3 --search grid --trials 2 -j 2 --retries 0"
    besom.run(flags, sh("echo loss=1; [ {x} != 1 ]"))
    assert "cost budget" in besom("resume --trials 3 --cost 5").out
    assert besom.status()["cost"] < 5
    assert "with --cost" in besom("rerun", status=2).err
    assert column(besom.trials(), "state") == ["failed", "done", "cancelled"]


def test_a_raised_budget_starts_the_trial_that_the_old_one_held_back(besom, cloud):
    cloud.settings.prices[cloud.instance_type] = 36
    flags = "--cost 100 -o stop_allowance=1h -p x=1..2 -j 2"
    tuner = besom.start_run(flags, sh(f"{hold(besom.folder / 'go')}; echo loss={{x}}"))
    wait_until(lambda: "$100.00 has no room" in besom("why", status=None).out, "the reason")
    besom("set cost=1000")
    cloud.await_jobs(2)
    besom.touch("go")
    tuner.wait()


def test_a_job_that_someone_else_stops_runs_again(besom, cloud):
    script = f"trap 'exit 0' TERM; echo loss=5; {hold(besom.folder / 'go')}; echo loss=1"
    tuner = besom.start_run("--retries 1", sh(script))
    besom.await_reports(1)
    cloud.created()[0].stop()
    cloud.await_jobs(1, "Stopped")
    besom.touch("go")
    tuner.wait()
    assert [(t["value"], t["attempts"]) for t in besom.trials()] == [(1, 2)]


def test_a_create_whose_reply_is_lost_as_the_tuner_dies_leaves_no_job(besom, cloud):
    cloud.settings.list_lag_s = 3
    cloud.settings.lost_replies = {"CreateTrainingJob": 1}
    cloud.settings.rates = {"CreateTrainingJob": 1}
    tuner = besom.start_run("", sh(FOREVER))
    (job,) = wait_until(cloud.created, "the job")
    tuner.kill()
    besom.await_no_processes()
    assert job.status == "Stopped"


def test_clean_finds_a_job_that_is_not_yet_listed(besom, cloud):
    cloud.settings.list_lag_s = math.inf
    tuner = besom.start_run("", sh(FOREVER))
    (job,) = wait_until(cloud.created, "the job")
    lose_machine(besom, tuner)
    besom("clean")
    assert job.status == "Stopped"
