"""The made-up machines are real enough for the tests of clusters to mean something."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from engines import machine
from engines.machines import USER, Cloud, Hardware, Instance
from support import MARK, proc_file, wait_until

pytestmark = pytest.mark.heavy


class Bare(Cloud):
    def laptop_env(self):
        return {}

    def machine_env(self):
        return {"ENDPOINT": "here", "RAY_AUTH_MODE": "disabled"}

    def open_ports(self, instance):
        return [(22, 22)]


@pytest.fixture
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    with machine.network(folder) as network, contextlib.closing(Bare(folder, network)) as cloud:
        yield cloud


@pytest.fixture
def laptop(bare, besom):
    besom.spawn("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").wait()
    return bare.attach(besom)


def launch(cloud, laptop, hardware, script=""):
    keys = {USER: laptop.lines("key.pub")}
    with cloud.lock:
        return cloud.launch(Instance("m", "z", hardware, script=script, keys=keys))


def ssh(laptop, instance, line, status=0):
    wait_until(lambda: instance.state == "running", "the machine to run")
    options = "-F none -i key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    words = ["ssh", *options.split(), f"{USER}@{instance.public_ip}"]
    wait_until(lambda: laptop.spawn(*words, "true").popen.wait() == 0, "sshd")
    return laptop.spawn(*words, line).wait(status).out


def test_a_worker_joins_a_head_whose_ray_the_laptop_cannot_reach(bare, laptop):
    head = launch(bare, laptop, Hardware(2))
    ssh(laptop, head, "pip install thing && ray start --head --num-cpus=1 --dashboard-host=0.0.0.0")
    join = f"docker run -d --name c image; docker exec c ray start --address={head.private_ip}:6379"
    worker = launch(bare, laptop, Hardware(32, 16), f"su - {USER} -c '{join}'; echo over")
    wait_until(lambda: "over" in worker.console, "the worker's script")

    def status():
        return ssh(laptop, head, "curl -s localhost:8265/api/v0/nodes")

    wait_until(lambda: '"GPU": 16.0' in status(), "the worker to join")
    assert '"CPU": 1.0' in status()
    assert '"CPU": 32.0' in status()
    for address in (head.public_ip, head.private_ip):
        laptop.spawn("curl", "-s", f"{address}:8265").wait(7)


def test_the_disk_is_the_machines_own_and_survives_a_power_off(bare, laptop):
    name = f"/etc/mark-{os.getpid()}"
    one = launch(bare, laptop, Hardware(2), f"echo $ENDPOINT >>{name}; echo over >/dev/console")
    wait_until(lambda: "over" in one.console, "the script")
    assert ssh(laptop, one, "echo $ENDPOINT; sudo printenv ENDPOINT") == "here\nhere\n"
    ssh(laptop, one, f"test ! -e {laptop.folder} && echo kept | tee a >/tmp/b")
    ssh(laptop, one, "sudo poweroff", status=None)
    wait_until(lambda: one.state == "stopped", "the machine to stop")

    with bare.lock:
        bare.turn_on(one)
    assert ssh(laptop, one, f"cat {name} a /tmp/b") == "here\nkept\nkept\n"
    assert one.machine.run("cat a", USER) == "kept\n"
    assert not Path(name).exists()


def test_a_container_sees_only_its_volumes_and_is_found_by_its_label(bare, laptop):
    script = """set -e; mkdir in; echo seen >in/a; docker version >/dev/null
        docker run --rm --net=host --entrypoint sh image -c 'echo $HOME'
        docker run --detach --name c --label k=v --volume $PWD/in:/home/ray/in image bash
        docker exec c sh -c 'cat in/a; ls /home'; docker stop c; docker ps --quiet
        for value in v w; do docker ps --all --quiet --filter label=k=$value; done"""
    printed = ssh(laptop, launch(bare, laptop, Hardware(2)), script)
    assert printed.split() == ["/home/ray", "c", "seen", "ray", "c"]


def test_machines_end_with_tests_that_are_killed(besom, tmp_path_factory):
    with machine.network(tmp_path_factory.mktemp("probe")):
        pass  # skips where there can be none
    source = f"""if True:
        import pathlib, sys, time
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from engines import machine
        with machine.network(pathlib.Path.cwd()) as network:
            env = {{{MARK!r}: {str(besom.root)!r}}}
            made = machine.Machine(network, "m", "10.128.1.2", machine.Hardware(1), env, {{}}, None)
            made.boot("exec setsid tail -f /dev/null", {{}})
            time.sleep(1000)"""
    tests = besom.spawn(sys.executable, "-c", source, stderr=subprocess.STDOUT)
    wait_until(lambda: "tail" in besom.processes().values(), "the script")
    (pid,) = [pid for pid, name in besom.processes().items() if name == "tail"]
    assert proc_file(pid, "status").split(b"NSpid:")[1].split(b"\n")[0].count(b"\t") > 1
    tests.kill()
    besom.await_no_processes()
