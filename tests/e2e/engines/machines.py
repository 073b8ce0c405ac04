"""What the stand-ins for EC2 and GCE share, and what tests may ask of either.

    with machines.running("gce", folder, real=True) as cloud:
        besom = cloud.attach(besom)
        besom.write("c.yaml", cloud.cluster_file({"gpu": cloud.node_type(cpus=32, gpus=16)}))
        cloud.run_out(zone=cloud.zones[0]); cloud.lose_replies(1); cloud.never_boot(2)
        cloud.launches; cloud.workers(); cloud.reclaim(worker); cloud.head().machine.run("ps x")

With `real`, each instance is a Machine of machine.py, which runs its start-up script, and whose
user `ubuntu` has sudo, Ray, `pip install` (see ~/pip.log) and `docker` (/var/log/docker.log).
Ray's authentication is left as it comes: Ray 2.61 starts no node that lacks the cluster's token.
Without `real`, instances are mere records, the endpoints are on loopback, and no root is needed.
"""

import contextlib
import dataclasses
import http.server
import importlib
import itertools
import json
import os
import threading
import time
from pathlib import Path

import pytest
from support import wait_until

from engines import machine
from engines.machine import Hardware, Machine

USER = "ubuntu"
BOOT_S = 300  # on a busy machine, with several nodes starting at once


@dataclasses.dataclass(eq=False)
class Instance:
    id: str  # as the provider gives it
    zone: str
    hardware: Hardware
    cluster: str | None = None  # by its tags
    is_head: bool = False
    is_spot: bool = False
    script: str = ""
    keys: dict = dataclasses.field(default_factory=dict)  # a list for each user
    wants_public_ip: bool = True
    ends_at_power_off: bool = False
    details: dict = dataclasses.field(default_factory=dict)  # the stand-in's own

    state: str = "starting"  # running, stopped, gone
    private_ip: str | None = None
    public_ip: str | None = None
    launched: float = dataclasses.field(default_factory=time.time)
    boots: int = 0
    is_dud: bool = False
    was_reclaimed: bool = False
    machine: Machine | None = None
    openings: tuple = ()  # each an address and its ports

    @property
    def console(self):
        if self.is_dud:
            return "Kernel panic - not syncing: VFS: Unable to mount root fs\n"
        return self.machine.console if self.machine else f"{self.id} has booted\n" * self.boots


class Cloud:
    """A stand-in fills in the first part, and holds `lock` while it uses the last."""

    zones = ()  # at least two
    reruns_script = False  # at every boot

    def provider(self):
        """A cluster file's `provider`, with all of `zones`."""
        raise NotImplementedError

    def node_config(self, cpus=2, gpus=0, spot=False):
        """Of a machine with just so many: 1, 2, 4, ... 64 CPUs, and 0, 1, 2, ... 16 GPUs."""
        raise NotImplementedError

    def laptop_env(self):
        """The endpoints, and the user's credentials."""
        raise NotImplementedError

    def machine_env(self):
        """The endpoints, the metadata service's among them."""
        raise NotImplementedError

    def open_ports(self, instance):
        """The ranges, such as (22, 22), that its firewall opens to the laptop."""
        raise NotImplementedError

    def bystander(self, cluster=None):
        """Launches and returns someone else's Instance, untagged or a worker of that cluster."""
        raise NotImplementedError

    def leftovers(self):
        """The names of all that was made for a cluster and is still there, but for instances."""
        raise NotImplementedError

    # For tests.

    def __init__(self, folder, network=None):
        self.folder, self.network = folder, network
        self.host = machine.GATEWAY if network else "127.0.0.1"
        self.lock = threading.RLock()
        self.launches = []  # every Instance that there ever was, in order
        self.refusals = []  # of launches: the time, "stock" or "quota", the zone, the Hardware
        self.faults = []  # requests that no client should make; any fails the test
        self.boot_delay_s = 0.2
        self.listing_delay_s = 0.3  # for which a new instance is not listed
        self.page_size = 2
        self.cpu_quota = self.gpu_quota = float("inf")  # over all that is not stopped or gone
        self.reaches_private_ips = False  # the laptop, as through a VPN
        self.shared = folder / "shared"  # at this path on every machine, for gates and traces
        self.shared.mkdir()
        self.shared.chmod(0o777)
        self._shares, self._env = {self.shared: "rw"}, {}
        self._shortages, self._n_lost_replies, self._n_duds = [], 0, 0
        self._servers, self._public_ips, self._is_closed = [], itertools.count(), False

    def attach(self, besom):
        """`besom` on the laptop. Sanitizers on the machines report to the same test."""
        (besom.root / "sanitizer").chmod(0o777)
        self._shares[besom.root / "sanitizer"] = "rw"
        self._shares[Path(os.environ["BESOM"]).resolve().parent] = "ro"
        self._env = {name: besom.env[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
        # Outside a closed network there is no build to send, so that ssh is never tried.
        dist = self._make_dist() if self.network else self.folder
        env = self.laptop_env() | {"BESOM_DIST": str(dist)}
        return besom.but(under=self.network.enter if self.network else (), **env)

    def _make_dist(self):
        """In place of the self-contained build, one that runs the besom under test."""
        dist = self.folder / "dist"
        program = f'#!/bin/sh\nexec {Path(os.environ["BESOM"]).resolve()} "$@"\n'
        for name, text in {"bin/besom": program, "share/besom/certificates.pem": ""}.items():
            (dist / name).parent.mkdir(parents=True, exist_ok=True)
            (dist / name).write_text(text)
            (dist / name).chmod(0o755)
        return dist

    def node_type(self, cpus=2, gpus=0, spot=False, **keys):
        return {"node_config": self.node_config(cpus, gpus, spot), "max_workers": 8} | keys

    def cluster_file(self, workers, head=None, **keys):
        """Its text. `workers` has a node_type for each name, and `keys` are further ones."""
        head = (head or self.node_type()) | {"max_workers": 0}
        whole = {
            "cluster_name": "test",
            "max_workers": 8,
            "provider": self.provider(),
            "auth": {"ssh_user": USER},
            "head_node_type": "head",
            "available_node_types": {"head": head} | workers,
            "setup_commands": [],
            "head_start_ray_commands": ["ray start --head --port=6379"],
            "worker_start_ray_commands": ["ray start --address=$RAY_HEAD_IP:6379"],
        }
        return json.dumps(whole | keys, indent=2)

    def machines(self):
        """The instances that are not gone, whoever's they are."""
        return [instance for instance in self.launches if instance.state != "gone"]

    def workers(self, cluster="test"):
        return [each for each in self.machines() if each.cluster == cluster and not each.is_head]

    def head(self, cluster="test"):
        heads = [each for each in self.machines() if each.cluster == cluster and each.is_head]
        assert len(heads) <= 1
        return heads[0] if heads else None

    def run_out(self, zone=None, cpus=None, gpus=None, after=0):
        """Of machines that match all that is given, once `after` more have been launched."""
        self._shortages.append({"match": (zone, cpus, gpus), "left": after})

    def restock(self):
        self._shortages = []

    def lose_replies(self, count=1):
        """The next requests to launch take effect, and then their connections are closed."""
        self._n_lost_replies = count

    def never_boot(self, count=1):
        """The next workers are said to run, but print a kernel panic and do nothing."""
        self._n_duds = count

    def reclaim(self, instance):
        with self.lock:
            assert instance.is_spot
            instance.was_reclaimed = True
            self.turn_off(instance, "gone")

    # For stand-ins.

    def serve(self, handler):
        """Starts a server of that BaseHTTPRequestHandler, which has this as `server.cloud`.
        Returns "HOST:PORT"."""
        arguments = (http.server.ThreadingHTTPServer, (self.host, 0), handler)
        server = self.network.inside(*arguments) if self.network else arguments[0](*arguments[1:])
        server.socket.listen(128)
        server.cloud = self
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._servers.append(server)
        return f"{self.host}:{server.server_port}"

    def caller(self, address):
        """The Instance that a request comes from. Without real machines, that is the head."""
        if not self.network:
            return next((each for each in self.machines() if each.is_head), None)
        return next((each for each in self.machines() if each.private_ip == address), None)

    def _matching_shortages(self, zone, hardware):
        facts = (zone, hardware.cpus, hardware.gpus)
        return [
            shortage
            for shortage in self._shortages
            if all(want in (None, has) for want, has in zip(shortage["match"], facts, strict=True))
        ]

    def refusal(self, zone, hardware):
        """Why one more such machine cannot run: "quota", "stock", or None if it can."""
        used = [hardware] + [each.hardware for each in self.machines() if each.state != "stopped"]
        cpus, gpus = sum(each.cpus for each in used), sum(each.gpus for each in used)
        if cpus > self.cpu_quota or (hardware.gpus and gpus > self.gpu_quota):
            reason = "quota"
        elif any(each["left"] <= 0 for each in self._matching_shortages(zone, hardware)):
            reason = "stock"
        else:
            return None
        self.refusals.append((time.time(), reason, zone, hardware))
        return reason

    def is_reply_lost(self):
        """To be asked once for each request to launch."""
        self._n_lost_replies -= 1
        return self._n_lost_replies >= 0

    def is_listed(self, instance):
        return time.time() >= instance.launched + self.listing_delay_s

    def launch(self, instance):
        for shortage in self._matching_shortages(instance.zone, instance.hardware):
            shortage["left"] -= 1
        number = len(self.launches)
        instance.private_ip = f"10.128.{1 + number // 250}.{2 + number % 250}"
        if instance.cluster and not instance.is_head and self._n_duds > 0:
            instance.is_dud, self._n_duds = True, self._n_duds - 1
        self.launches.append(instance)
        self.turn_on(instance)
        return instance

    def turn_on(self, instance):
        instance.state = "starting"
        timer = threading.Timer(self.boot_delay_s, self._boot, [instance])
        timer.daemon = True
        timer.start()

    def turn_off(self, instance, state):
        """To "stopped" or "gone"."""
        if instance.machine:
            instance.machine.cut_power()
        instance.state, instance.public_ip = state, None
        self.apply_firewall()

    def apply_firewall(self):
        """To be called when `open_ports` may have changed."""
        for instance in self.launches if self.network and not self._is_closed else ():
            wanted = ()
            if instance.state == "running":
                private_ip = instance.private_ip if self.reaches_private_ips else None
                ports = frozenset(self.open_ports(instance))
                wanted = tuple((ip, ports) for ip in (instance.public_ip, private_ip) if ip)
            if wanted != instance.openings:
                for verb, openings in (("delete", instance.openings), ("add", wanted)):
                    for address, ports in openings:
                        self.network.let_through(address, ports, verb)
                instance.openings = wanted

    def _boot(self, instance):
        with self.lock:
            if instance.state != "starting" or self._is_closed:
                return
            if instance.wants_public_ip:  # another at each start
                instance.public_ip = f"203.0.113.{1 + next(self._public_ips) % 254}"
            if self.network and not instance.is_dud:
                instance.machine = instance.machine or self._make_machine(instance)
                again = instance.script if self.reruns_script else ""
                script = again if instance.boots else instance.script
                instance.machine.boot(script, {USER: []} | instance.keys, instance.public_ip, again)
            instance.boots += 1
            instance.state = "running"
            self.apply_firewall()

    def _make_machine(self, instance):
        def on_power_off():
            with self.lock:
                if instance.state == "running":
                    self.turn_off(instance, "gone" if instance.ends_at_power_off else "stopped")

        name, env = f"ip-{instance.private_ip.replace('.', '-')}", self._env | self.machine_env()
        what = (name, instance.private_ip, instance.hardware, env, self._shares, on_power_off)
        return Machine(self.network, *what)

    def close(self):
        with self.lock:
            self._is_closed = True
            for instance in self.launches:
                if instance.machine:
                    instance.machine.cut_power()
                    print(f"--- console of {instance.id}\n{instance.console[-6000:]}")
        for server in self._servers:
            server.shutdown()
            server.server_close()


@contextlib.contextmanager
def running(name, folder, *, real=False):
    """Yields a Cloud: for "gce" the class Gce of engines/gce.py, and likewise for "ec2"."""
    kind = getattr(importlib.import_module(f"engines.{name}"), name.capitalize())
    with (
        machine.network(folder) if real else contextlib.nullcontext() as network,
        contextlib.closing(kind(folder, network)) as cloud,
    ):
        yield cloud
    assert not cloud.faults, "\n".join(map(str, cloud.faults))


def on(name):
    """Marks a test whose `fleet` is that cloud."""
    return pytest.mark.parametrize("fleet", [name], indirect=True)


def finish(process, status=0):
    """Waits for a command that may have machines to boot."""
    wait_until(lambda: not process.is_running, "the command to end", 2 * BOOT_S)
    return process.wait(status)
