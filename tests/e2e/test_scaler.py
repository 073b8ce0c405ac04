"""The scaler, on made-up clouds whose machines run their real start-up scripts and a real Ray."""

import shutil
from pathlib import Path

import pytest
from engines.machines import BOOT_S, finish, on
from support import FOREVER, column, hold, sh, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "rllib"
RUN = "--cluster c.yaml --search random -p x=0.0..1.0"

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("scaler")]


@pytest.fixture
def besom(besom, fleet):
    yield fleet.attach(besom)
    if fleet.head() and fleet.head().state == "running":
        print(scaler_log(fleet))


def scaler_log(fleet):
    return fleet.head().machine.run("cat ~ubuntu/besom/scaler.log", check=False)


def bring_up(besom, fleet, workers, **keys):
    """Its head holds no trial, unless it is given."""
    keys.setdefault("head", fleet.node_type(resources={"CPU": 0}))
    besom.write("c.yaml", fleet.cluster_file(workers, **keys))
    finish(besom.start("cluster up c.yaml"))


def launched(fleet):
    return [instance for instance in fleet.launches if not instance.is_head]


def await_hosts(fleet, count):
    """Of the trials that have run `note_host`."""
    path = fleet.shared / "hosts"
    wait_until(lambda: path.exists() and len(path.read_text().split()) >= count, "trials", BOOT_S)
    return path.read_text().split()


def note_host(fleet):
    return f"hostname >>{fleet.shared}/hosts"


def await_why(besom, text):
    wait_until(lambda: text in besom("why", status=None).out, repr(text), BOOT_S)


@on("ec2")
def test_ten_one_gpu_trials_get_one_worker_of_sixteen_gpus(besom, fleet):
    types = {"gpu": fleet.node_type(cpus=16, gpus=16)}
    bring_up(besom, fleet, types, head=fleet.node_type())
    fleet.lose_replies(4)
    finish(besom.start_run(f"{RUN} --trials 10 --gpus 1 -j max", sh("echo loss={x}")))
    assert column(besom.trials(), "state") == ["done"] * 10
    assert len(launched(fleet)) == 1
    wait_until(lambda: not fleet.workers(), "the worker to go", BOOT_S)


@on("gce")
def test_trials_that_never_report_get_all_three_workers_in_the_first_plan(besom, fleet):
    types = {"gpu": fleet.node_type(cpus=2, gpus=1), "cpu": fleet.node_type(max_workers=3)}
    bring_up(besom, fleet, types, head=fleet.node_type(), max_workers=3)
    command = sh(f"{note_host(fleet)}; {FOREVER}")
    tuner = besom.start(f"run {RUN} --minimize loss --trials 100 --cpus 2 --", *command)
    assert len(set(await_hosts(fleet, 4))) == 4
    orders = [line for line in scaler_log(fleet).splitlines() if "asking for" in line]
    assert len(orders) == 1
    assert "3 machines of the type cpu" in orders[0]
    assert len(launched(fleet)) == 3
    await_why(besom, "workers: 3 up")
    assert "the point is trial" in besom("queue x=0.5").out
    besom("stop")
    finish(tuner, None)
    wait_until(lambda: not fleet.workers(), "the workers to go", BOOT_S)


@on("ec2")
def test_workers_come_for_the_runners_of_a_ppo_trial(besom, fleet):
    bring_up(besom, fleet, {"cpu": fleet.node_type(cpus=1)}, head=fleet.node_type(cpus=1))
    shutil.copy(EXAMPLE / "train.py", besom.folder)
    short = "-p iterations=1 -p train_batch_size_per_learner=256 -p num_env_runners=2"
    finish(besom.start(f"run --cluster c.yaml --trials 1 {short}", EXAMPLE / "cartpole.yaml"))
    (trial,) = besom.trials()
    assert trial["state"] == "done"
    assert 8 <= trial["value"] <= 500
    assert len(launched(fleet)) == 2
    wait_until(lambda: not fleet.workers(), "the workers to go", BOOT_S)
    assert scaler_log(fleet).count("it is idle") == 2


@on("ec2")
def test_refusals_move_on_and_a_reclaimed_machine_is_replaced(besom, fleet):
    types = {
        "cheap": fleet.node_type(cpus=2, spot=True, price_per_hour=1),
        "dear": fleet.node_type(cpus=4, spot=True, price_per_hour=3),
    }
    bring_up(besom, fleet, types)
    fleet.run_out()
    command = sh(f"{note_host(fleet)}; {hold(fleet.shared / 'go')}; echo loss=1")
    tuner = besom.start_run(f"{RUN} --trials 1", command)
    await_why(besom, f"type dear are to be had in {fleet.zones[-1]}")
    tried = [(hardware.cpus, zone) for _, _, zone, hardware in fleet.refusals]
    assert list(dict.fromkeys(tried)) == [(cpus, zone) for cpus in (2, 4) for zone in fleet.zones]

    with fleet.lock:
        fleet.restock()
        fleet.run_out(cpus=2)
        fleet.run_out(zone=fleet.zones[0])
    await_hosts(fleet, 1)
    (first,) = fleet.workers()
    assert (first.hardware.cpus, first.zone) == (4, fleet.zones[1])

    fleet.reclaim(first)
    assert len(set(await_hosts(fleet, 2))) == 2
    (fleet.shared / "go").touch()
    finish(tuner)
    assert [(t["state"], t["attempts"]) for t in besom.trials()] == [("done", 2)]


@on("gce")
def test_machines_that_never_join_end_the_run_with_their_boot_log(besom, fleet):
    types = {"cpu": fleet.node_type()}
    setup = ["echo the mirror is down; false"]
    bring_up(besom, fleet, types, worker_setup_commands=setup)
    run = finish(besom.start_run(f"{RUN} --trials 2", sh("echo loss=1")), 3)
    assert "the mirror is down" in run.out + run.err
    assert len(launched(fleet)) == 3
    wait_until(lambda: not fleet.workers(), "the workers to go")

    fleet.never_boot(3)
    bring_up(besom, fleet, types, boot_timeout_minutes=0.05)
    run = finish(besom.start_run(f"{RUN} --trials 2", sh("echo loss=1")), 3)
    assert "Kernel panic" in run.out + run.err
    assert len(launched(fleet)) == 6


@on("ec2")
def test_machines_that_end_before_they_join_are_not_bought_for_ever(besom, fleet):
    bring_up(besom, fleet, {"cpu": fleet.node_type()})
    fleet.never_boot(10**6)
    tuner = besom.start_run(f"{RUN} --trials 1", sh("echo loss=1"))

    def end_workers():
        with fleet.lock:
            for worker in fleet.workers():
                fleet.turn_off(worker, "gone")
        return not tuner.is_running or len(launched(fleet)) > 3

    wait_until(end_workers, "the run to end", BOOT_S)
    assert len(launched(fleet)) == 3
    run = tuner.wait(3)
    assert "failed to join" in run.out + run.err


@on("ec2")
def test_a_scaler_that_is_killed_during_a_launch_launches_nothing_twice(besom, fleet):
    bring_up(besom, fleet, {"cpu": fleet.node_type()})
    fleet.is_listed = lambda instance: instance.is_head
    fleet.lose_replies(10**6)
    tuner = besom.start_run(f"{RUN} --trials 1", sh("echo loss=1"))
    wait_until(lambda: launched(fleet) or not tuner.is_running, "a launch", BOOT_S)
    fleet.head().machine.run("pkill -KILL -xf '[^ ]*besom --scaler.*'")
    fleet.lose_replies(0)
    wait_until(lambda: "has joined" in scaler_log(fleet), "the repeated order", BOOT_S)
    del fleet.is_listed
    finish(tuner)
    wait_until(lambda: not fleet.workers(), "the worker to go", BOOT_S)
    assert scaler_log(fleet).count("scaling the cluster") == 2
    assert len(launched(fleet)) == 1


@on("gce")
def test_the_cost_cap_bounds_the_machines_and_ends_the_run(besom, fleet):
    """A worker costs a dollar a second, and 30 s of that are kept back."""
    types = {"cpu": fleet.node_type(cpus=1, price_per_hour=3600)}
    head = fleet.node_type(resources={"CPU": 0}, price_per_hour=0.01)
    bring_up(besom, fleet, types, head=head)
    fleet.never_boot(1)
    besom.write("e.yaml", "backend: {type: ray, stop_allowance: 24}")
    run = finish(besom.start_run(f"e.yaml {RUN} --cost 55 -j 3", sh(FOREVER)), 1)
    assert "the cost budget of $55.00 is spent" in run.out
    wait_until(lambda: not fleet.workers(), "the worker to go")
    assert len(launched(fleet)) == 1
    assert 24 < besom.status()["cost"] < 55


@on("ec2")
def test_a_file_that_cannot_be_sent_costs_only_itself_and_is_told_of(besom, fleet):
    bring_up(besom, fleet, {"cpu": fleet.node_type()}, head=fleet.node_type(), max_workers=0)
    script = """cd "$BESOM_TRIAL_DIR"; touch locked; chmod 0 locked
        yes | head -c 9000000 >checkpoint/model; echo loss=1"""
    run = finish(besom.start_run("--cluster c.yaml --name e", sh(script)))
    assert "not all the files of trial 1 reached the head" in run.err
    assert "Permission denied" in besom("logs 1").out
    model = besom.folder / "besom-runs/e/trials/1/checkpoint/model"
    assert model.read_text() == "y\n" * 4500000


@on("ec2")
def test_one_scaler_serves_two_experiments(besom, fleet):
    """The second fits beside the first, so it gets no machine of its own."""
    bring_up(besom, fleet, {"cpu": fleet.node_type(cpus=2)})
    command = sh(f"{note_host(fleet)}; {hold(f'{fleet.shared}/go-{{x}}')}; echo loss=1")
    first = besom.start_run("--cluster c.yaml --name first -p x=1", command)
    await_hosts(fleet, 1)
    second = besom.start_run("--cluster c.yaml --name second -p x=2", command)
    await_hosts(fleet, 2)
    (fleet.shared / "go-1").touch()
    finish(first)
    (fleet.shared / "go-2").touch()
    finish(second)
    assert column(besom.trials("second"), "attempts") == [1]
    assert len(launched(fleet)) == 1


@on("gce")
def test_back_to_zero_but_never_from_under_running_work(besom, fleet):
    keys = {"idle_timeout_minutes": 0.05, "head_idle_timeout_minutes": 60}
    types = {"cpu": fleet.node_type(cpus=1)}
    bring_up(besom, fleet, types, **keys)
    script = f"{note_host(fleet)}; {hold(f'{fleet.shared}/go-{{trial}}')}; echo loss=1"
    tuner = besom.start_run(f"{RUN} --trials 2 -j 2", sh(script))
    await_hosts(fleet, 2)
    (fleet.shared / "go-1").touch()
    wait_until(lambda: len(fleet.workers()) == 1, "the idle worker to go", BOOT_S)

    foreign = f"{note_host(fleet)}; {hold(fleet.shared / 'go-foreign')}"
    besom("cluster scale c.yaml --workers 1")
    (fleet.shared / "go-2").touch()
    finish(tuner)
    submit = f"ray job submit --no-wait --entrypoint-num-cpus 1 -- sh -c '{foreign}'"
    fleet.head().machine.run(submit, user="ubuntu")
    await_hosts(fleet, 3)
    besom("cluster scale c.yaml --workers 0")
    wait_until(lambda: "Ray still runs" in scaler_log(fleet), "a refused drain", BOOT_S)
    assert len(fleet.workers()) == 1
    (fleet.shared / "go-foreign").touch()
    wait_until(lambda: not fleet.workers(), "the worker to go", BOOT_S)

    bring_up(besom, fleet, types, **keys | {"head_idle_timeout_minutes": 0.2})
    wait_until(lambda: fleet.head().state == "stopped", "the head to stop", BOOT_S)


@on("ec2")
def test_a_worker_goes_even_where_ray_cannot_drain_it(besom, fleet):
    without = """echo 'ray() { [ "$1" != drain-node ] && command ray "$@"; }' >>~/.bashrc"""
    keys = {"head_setup_commands": [without], "head_idle_timeout_minutes": 60}
    bring_up(besom, fleet, {"cpu": fleet.node_type()}, **keys)
    finish(besom.start_run(f"{RUN} --trials 1", sh("echo loss=1")))
    wait_until(lambda: not fleet.workers(), "the worker to go", BOOT_S)
    assert "cannot drain it" in scaler_log(fleet)


@on("ec2")
def test_a_worker_of_a_ray_that_was_restarted_is_replaced(besom, fleet):
    types = {"cpu": fleet.node_type(min_workers=1)}
    bring_up(besom, fleet, types, boot_timeout_minutes=60)
    wait_until(lambda: "has joined" in scaler_log(fleet), "the worker to join", BOOT_S)
    start = ["ray start --head --port=6379 --disable-usage-stats"]
    bring_up(besom, fleet, types, boot_timeout_minutes=60, head_start_ray_commands=start)
    wait_until(lambda: launched(fleet)[0].state == "gone", "the worker to go", BOOT_S)
    wait_until(lambda: len(launched(fleet)) == 2, "another worker", BOOT_S)


@on("ec2")
def test_a_head_that_drops_out_of_the_list_is_not_launched_again(besom, fleet):
    bring_up(besom, fleet, {"cpu": fleet.node_type()})
    fleet.is_listed = lambda instance: False
    again = besom.start("cluster up c.yaml")
    again.await_err("waiting for")
    del fleet.is_listed
    finish(again)
    assert len(fleet.launches) == 1


@pytest.mark.parametrize("fleet", ["ec2", "gce"], indirect=True)
def test_a_worker_that_loses_its_head_deletes_itself(besom, fleet):
    types = {"cpu": fleet.node_type(min_workers=1)}
    commands = {"worker_start_ray_commands": [f"{note_host(fleet)}"]}
    bring_up(besom, fleet, types, idle_timeout_minutes=0.05, **commands)
    await_hosts(fleet, 1)
    with fleet.lock:
        fleet.turn_off(fleet.head(), "gone")
    wait_until(lambda: not fleet.machines(), "the worker to go", BOOT_S)
