"""`besom cluster` and `run --cluster`, on made-up clouds whose machines run a real Ray."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from engines import machines
from engines.machines import BOOT_S, USER, finish, on
from support import FOREVER, Besom, column, hold, require, sh, wait_until

FOR_GOOD_S = 1000
RUN = "run --cluster c.yaml --minimize loss --search grid"
SECRET = "hunter2-of-the-cluster"
TRAIN = """\
echo "weights of $1" >"$BESOM_CHECKPOINT_DIR/model"
echo "ran on $(hostname) in [$IN_CONTAINER]"; echo "loss=$1"
"""

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("cluster")]


@pytest.fixture
def laptop(besom, fleet):
    return fleet.attach(besom)


def cluster(laptop, words, status=0):
    verb, _, flags = words.partition(" ")
    return finish(laptop.start(f"cluster {verb} c.yaml {flags}"), status)


def standing(laptop):
    return cluster(laptop, "status --json").json


def await_state(laptop, name, state):
    wait_until(lambda: laptop.status(name)["state"] == state, f"{name} to be {state}", BOOT_S)


def await_file(path):
    wait_until(path.exists, path.name, BOOT_S)


def pids(instance, pattern):
    """Of the processes there whose command line has that."""
    lines = instance.machine.run("grep -aH '' /proc/[0-9]*/cmdline | tr '\\0' ' '", check=False)
    return sorted(line.split("/")[2] for line in lines.splitlines() if re.search(pattern, line))


SCALER, TUNER = r"cmdline:\S+ --scaler", r"cmdline:\S+ resume"


@pytest.fixture(scope="class")
def running(tmp_path_factory):
    owner = Besom.within(tmp_path_factory.mktemp("owner"))
    with machines.running("ec2", tmp_path_factory.mktemp("cloud"), real=True) as cloud:
        owner = cloud.attach(owner)
        cloud.text = cloud.cluster_file({"cpu": cloud.node_type()}, max_workers=0)
        owner.write("c.yaml", cloud.text)
        cluster(owner, "up")
        cloud.head().machine.run("echo 'printf Welcome' >>~/.bashrc", USER)  # into ssh's output
        yield cloud, owner
    assert not owner.sanitizer_reports(), "\n".join(owner.sanitizer_reports())


class TestOnOneCluster:
    """Its head holds two trials, and it has no workers."""

    @pytest.fixture
    def fleet(self, running):
        return running[0]

    @pytest.fixture
    def laptop(self, running, besom):
        cloud, owner = running
        besom.write("c.yaml", cloud.text)
        besom.write("train.sh", TRAIN)
        return owner.but(folder=besom.folder)

    def test_up_again_disturbs_nothing_but_applies_a_change(self, fleet, laptop):
        cluster(laptop, "up")
        head = fleet.head()
        scaler, ray = pids(head, SCALER), pids(head, "gcs_server")
        assert cluster(laptop, "up").err == ""
        assert pids(head, SCALER) == scaler
        assert "allows 0" in cluster(laptop, "scale --workers 1", 2).err

        laptop.write("data", "new\n")
        changes = {"file_mounts": {"~/data": "data"}, "setup_commands": ["cat ~/data"]}
        laptop.write("c.yaml", json.dumps(json.loads(fleet.text) | changes))
        assert "new\n" in cluster(laptop, "up").err
        assert pids(head, SCALER) not in ([], scaler)
        assert pids(head, "gcs_server") == ray
        assert len(fleet.launches) == 1

    def test_a_scaler_that_crashes_is_started_again(self, fleet, laptop):
        (scaler,) = pids(fleet.head(), SCALER)
        fleet.head().machine.run(f"kill -9 {scaler}")
        wait_until(lambda: pids(fleet.head(), SCALER) not in ([], [scaler]), "another scaler")
        wait_until(lambda: standing(laptop)["is_ray_up"], "the scaler to answer")

    def test_ray_is_closed_to_the_world_and_wants_its_token(self, fleet, laptop):
        head = fleet.head()
        for port in (6379, 8265, 8270, 10001):
            laptop.spawn("curl", "-s", f"{head.public_ip}:{port}").wait(7)
        ask = "curl -s -o /dev/null -w '%{http_code}' localhost:8265/api/jobs/"
        assert (
            laptop.spawn("sh", "-c", f'{standing(laptop)["ssh"]} "$0"', ask).wait().out[-3:]
            == "401"
        )

    def test_a_run_outlives_the_laptop_and_is_steered_from_it(self, fleet, laptop):
        gate, began = fleet.shared / "steered", fleet.shared / "steered-began"
        script = f'echo "${{#KEY}} letters"; touch {began}; {hold(gate)}; sh train.sh {{x}}'
        flags = "--name a -j 1 -p x=1..3 --trials 2 --env KEY --code ."
        follower = laptop.but(KEY=SECRET).start(f"{RUN} {flags} --", *sh(script))
        await_file(began)
        follower.await_err("following the run")
        follower.kill(group=True)
        assert "trials run on the cluster test" in follower.err

        laptop.await_trials(running=1)
        wait_until(lambda: f"{len(SECRET)} letters" in laptop("logs 1").out, "the trial's log")
        assert "parallel" in laptop("why").out
        assert column(standing(laptop)["experiments"], "name") == ["a"]
        assert "is running a" in cluster(laptop, "down", 2).err
        token = fleet.head().machine.run("cat ~/.ray/auth_token", USER).removeprefix("Welcome")
        places = "/proc/[0-9]*/cmdline ~/besom/*.log ~/besom/runs /tmp/ray/session_latest/logs/"
        found = f"grep -rlsf - ~/.ray {places} <<END\n{SECRET}\n{token}\nEND"
        (fleet.shared / "search").write_text(found)
        holders = fleet.head().machine.run(f". {fleet.shared}/search", USER, check=False)
        assert holders.removeprefix("Welcome").split() == [f"/home/{USER}/.ray/auth_token"]

        laptop("set trials=3")
        gate.touch()
        await_state(laptop, "a", "finished")
        assert column(laptop.trials(), "value") == [1, 2, 3]
        assert laptop.lines("besom-runs/a/trials/1/checkpoint/model") == ["weights of 1"]
        assert not (laptop.folder / "besom-runs/a/trials/2/checkpoint").exists()
        assert "loss=3" in laptop.lines("besom-runs/a/trials/3/output.log")
        assert standing(laptop)["unfetched"] == []

    def test_ctrl_c_stops_a_run_and_resume_sends_the_mended_code(self, fleet, laptop):
        (laptop.folder / "src").mkdir()
        laptop.write("src/train.sh", f"touch {fleet.shared}/stuck; {FOREVER}")
        follower = laptop.start(f"{RUN} --name b -p x=1,2 -j 1 --code src -- sh train.sh {{x}}")
        await_file(fleet.shared / "stuck")
        follower.await_err("following the run")
        follower.interrupt()
        assert "To go on: besom resume b" in finish(follower, 130).err

        laptop.write("src/train.sh", TRAIN)
        assert "leave out --local" in laptop("resume --local", status=2).err
        resumed = finish(laptop.start("resume -j 2"))
        assert "loss=1" in resumed.out
        assert "loss=2" in resumed.err
        assert "its checkpoint is in besom-runs/b/trials/" in resumed.out

    def test_a_failed_run_ends_as_it_would_here(self, laptop):
        failed = finish(laptop.start(f"{RUN} --retries 0 --", *sh("echo no data; exit 7")), 1)
        assert re.search(r"from besom-runs/sh/trials/1/output.log:\n.*no data", failed.err, re.S)

    def test_a_killed_tuner_is_told_of_and_cleaned(self, fleet, laptop):
        script = f"touch {fleet.shared}/doomed; {FOREVER}"
        follower = laptop.start(f"{RUN} --name d --", *sh(script))
        await_file(fleet.shared / "doomed")
        doomed = " ".join(pids(fleet.head(), f"{TUNER}|cmdline:trial-keeper"))
        fleet.head().machine.run(f"kill -STOP {doomed}; kill -9 {doomed}")
        assert "it was killed" in finish(follower, 1).err
        assert "d: removed 1 job" in laptop("clean").out
        wait_until(lambda: not pids(fleet.head(), f"cmdline:{FOREVER}"), "the trial to end")


@on("ec2")
def test_the_aws_file_works_once_it_is_mended(fleet, laptop, inputs):
    text = (inputs / "cluster-aws-misindented.yaml").read_text()
    laptop.write("c.yaml", text)
    refusal = cluster(laptop, "up", 2).err
    assert re.search(r"c.yaml:17:\d+: .*indent", refusal)
    assert not fleet.launches

    laptop.write("c.yaml", text.replace("  InstanceType: p2", "    InstanceType: p2"))
    others = [fleet.bystander(), fleet.bystander("another")]
    fleet.lose_replies(2)
    both = [laptop.start("cluster up c.yaml") for _ in range(2)]
    assert all("target_utilization_fraction" in finish(each).err for each in both)
    assert len(fleet.launches) == len(others) + 1

    laptop.write("train.sh", TRAIN)
    finish(laptop.start(f"{RUN} --name a --gpus 1 -p x=1,2 --detach -- sh train.sh {{x}}"))
    wait_until(lambda: not standing(laptop)["experiments"], "the run to end", BOOT_S)
    with fleet.lock:  # as the idle head would
        fleet.turn_off(fleet.head("default"), "stopped")
    wait_until(lambda: standing(laptop)["state"] == "stopped", "the cloud to list it as stopped")
    assert standing(laptop)["unfetched"] == ["a"]

    # Moved, the folder is beyond the reach of `down`, which would otherwise fetch the results.
    (laptop.folder / "besom-runs").rename(laptop.folder / "moved")
    assert "the results of a have not been fetched" in cluster(laptop, "down", 2).err
    (laptop.folder / "moved").rename(laptop.folder / "besom-runs")
    assert "has no machines" in cluster(laptop, "down").out
    assert laptop("best --json").json["id"] == 1
    assert laptop.lines("besom-runs/a/trials/1/checkpoint/model") == ["weights of 1"]
    worker = fleet.launches[-1]
    assert worker.hardware.gpus == 16
    assert worker.private_ip.replace(".", "-") in laptop("logs best").out
    assert fleet.machines() == others
    assert not fleet.leftovers()


@on("gce")
def test_the_gcp_file_works_once_it_has_a_project(fleet, laptop, inputs):
    text = (inputs / "cluster-gcp.yaml").read_text()
    laptop.write("c.yaml", text)
    assert "project_id" in cluster(laptop, "up", 2).err

    project = fleet.provider()["project_id"]
    laptop.write("c.yaml", text.replace("project_id: null", f"project_id: {project}"))
    dist = Path(os.environ.get("BESOM_DIST", "/nonexistent"))
    require(dist.is_dir(), "BESOM_DIST names no build; ./dev test all makes it with micromamba")
    laptop = laptop.but(BESOM_DIST=str(dist.resolve()))
    laptop.write("train.sh", TRAIN)
    first = finish(laptop.start(f"{RUN} --name a -p x=1 -- sh train.sh {{x}}"))
    assert "google-api-python-client" in first.err
    assert "in [ray_container]" in laptop("logs best").out

    cluster(laptop, "scale --workers 1")
    wait_until(
        lambda: column(standing(laptop)["machines"], "state") == ["idle"], "a worker", BOOT_S
    )
    again = finish(laptop.start(f"{RUN} --name b --detach --", *sh(FOREVER)))
    assert "sending besom" not in again.err
    cluster(laptop, "down --force")
    assert not fleet.machines()
    assert not fleet.leftovers()
    assert "the head is gone" in laptop("status b").out


@on("gce")
def test_a_head_whose_set_up_fails_is_stopped(fleet, laptop):
    laptop.write("c.yaml", fleet.cluster_file({}, setup_commands=["echo no such thing; false"]))
    fleet.run_out(zone=fleet.zones[0])
    failed = finish(laptop.start(f"{RUN} --", *sh("echo loss=1")), 1)
    assert "\n  no such thing\n" in failed.err
    assert "has been stopped" in failed.err
    head = fleet.head()
    assert head.zone == fleet.zones[1]
    wait_until(lambda: head.state == "stopped", "the head to stop")
    assert "its disk is kept" in cluster(laptop, "status").out
    assert laptop("list --json").out == ""
    cluster(laptop, "down")
    assert head.boots == 1
    assert not fleet.machines()


@on("ec2")
def test_two_laptops_at_once_leave_one_head(fleet, laptop):
    laptop.spawn("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").wait()
    auth = {"ssh_user": USER, "ssh_private_key": "key"}
    script = f"echo up >>{fleet.shared}/ups; {FOREVER}"
    (fleet.folder / "dist/bin/besom").write_text(f"#!/bin/sh\n{script}\n")
    laptop.write("c.yaml", fleet.cluster_file({}, auth=auth))
    fleet.listing_delay_s = FOR_GOOD_S
    both = [laptop.but(XDG_STATE_HOME=f"{laptop.root}/{each}") for each in "ab"]
    ups = [each.start("cluster up c.yaml") for each in both]
    for up in ups:
        up.await_err("launched the head")
    fleet.listing_delay_s = 0
    wait_until(lambda: len(laptop.lines(fleet.shared / "ups")) == 2, "both to reach a head")
    assert len(fleet.launches) == 2
    assert len(fleet.machines()) == 1
    for up in ups:
        up.kill(group=True)


@on("ec2")
def test_a_head_that_is_left_half_set_up_stops_itself(fleet, laptop):
    laptop.write("c.yaml", fleet.cluster_file({}))
    fleet.boot_delay_s, fleet.listing_delay_s = 0, 1
    shutil.copytree(fleet.folder / "dist", slow := fleet.folder / "slow")
    (slow / "bin/besom").write_text(f"#!/bin/sh\ntouch {fleet.shared}/sent; {FOREVER}\n")
    up = laptop.but(BESOM_DIST=str(slow)).start("cluster up c.yaml")
    await_file(fleet.shared / "sent")
    up.interrupt()
    assert "it stops itself after" in finish(up, None).err

    head = fleet.head()
    wait_until(lambda: pids(head, "besom-watch"), "the head's watch")
    hurry = "mkdir /hurry; ln -s /bin/true /hurry/sleep; PATH=/hurry:$PATH"
    watch = "/var/lib/cloud/scripts/per-boot/besom-watch"
    head.machine.run(f"{hurry} setsid -f {watch} now >/dev/null 2>&1", check=False)
    wait_until(lambda: head.state == "stopped", "the head to stop")


@on("gce")
def test_what_cannot_work_is_refused_before_any_launch(fleet, laptop):
    types = {"gpu": fleet.node_type(cpus=8, gpus=4, max_workers=2, price_per_hour=3)}
    laptop.write("c.yaml", fleet.cluster_file(types))
    assert "gpu has 8 CPUs and 4 GPUs" in laptop(f"{RUN} --gpus 8 -- true", status=3).err
    assert "price_per_hour" in laptop(f"{RUN} --cost 5 -- true", status=2).err
    assert "no folder 'nope'" in laptop(f"{RUN} --code nope -- true", status=2).err
    assert "`besom ui` afterwards" in laptop(f"{RUN} --ui --detach -- true", status=2).err
    assert "./dev dist" in cluster(laptop.but(BESOM_DIST="/"), "up", 2).err
    assert "cluster up c.yaml" in cluster(laptop, "scale --workers 1", 2).err
    assert "--workers" in cluster(laptop, "scale", 2).err
    assert "cluster down" in cluster(laptop, "up --force", 2).err
    assert "did you mean 'status'" in cluster(laptop, "staus", 2).err
    assert standing(laptop).items() >= {"state": "absent", "head": None, "machines": []}.items()
    assert not fleet.leftovers()

    fleet.run_out()
    assert "more zones" in cluster(laptop, "up", 3).err
    cluster(laptop, "down")
    assert not fleet.launches
    assert not fleet.leftovers()


@on("gce")
def test_plan_shows_what_fits_and_what_it_costs(fleet, laptop):
    types = {"gpu": fleet.node_type(cpus=8, gpus=4, max_workers=2, price_per_hour=3)}
    laptop.write("c.yaml", fleet.cluster_file(types, fleet.node_type(price_per_hour=0.5)))
    flags = "--cluster c.yaml --minimize loss -p x=1..99 --gpus 1 --time 55m --cost 100"
    shown = laptop(f"plan {flags} -- true").out
    assert re.search(r"gpu +2 +8 +4 +4 +\$3.00\n", shown)
    assert "keeps back what all machines cost in 5m" in shown
    assert (
        laptop(f"plan --json {flags} -- true").json.items()
        >= {
            "parallel": 8,
            "cost_max": pytest.approx(6.5),
        }.items()
    )
    assert not fleet.launches
    assert not fleet.leftovers()
