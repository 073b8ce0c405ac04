"""A closed network, and made-up machines on it. The clouds of machines.py are built on these.

The network's own namespace is the laptop's and the endpoints'. A machine is a set of namespaces
with an overlay over this machine's files, kept in memory, so nothing that it writes arrives here.
"""

import contextlib
import ctypes
import dataclasses
import itertools
import json
import os
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import PATIENCE_S, proc_file, require

from engines import require_programs, sandbox
from engines.ray import BIN, CLONE_NEWNET

HERE = Path(__file__).parent
GATEWAY = "10.128.0.1"  # where the endpoints listen
PRIVATE, PUBLIC = "10.128.0.0/16", "203.0.113.0/24"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
REBOOT_STATUS = 3

# Routing rules are the firewall: the laptop reaches no machine, but the endpoints may answer.
NETWORK = f"""
mount -t tmpfs none disks
echo 0 >/proc/sys/net/ipv4/conf/all/rp_filter; echo 0 >/proc/sys/net/ipv4/conf/default/rp_filter
echo 0 >/proc/sys/net/ipv4/ip_forward
ip link add br0 address 02:00:00:00:00:01 type bridge; ip address add {GATEWAY}/16 dev br0
ip link set br0 up; ip route add {PUBLIC} dev br0
ip rule add priority 10 from {GATEWAY} to {PRIVATE} lookup main
ip rule add priority 30 to {PRIVATE} prohibit; ip rule add priority 30 to {PUBLIC} prohibit
"""

ENVIRONMENT = {
    "PATH": PATH,
    "LANG": "C.UTF-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": "80000000",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "500",
}

POWER = """[ "$(id -u)" = 0 ] || { echo "$0: must be run by root" >&2; exit 1; }
signal=TERM minutes=0
for word in "${0##*/}" "$@"; do
    case $word in
    reboot | -r) signal=INT ;;
    +*) minutes=${word#+} ;;
    -c) exec rm -f /run/shutdown ;;
    esac
done
touch /run/shutdown
(sleep "${minutes}m"; [ ! -e /run/shutdown ] || kill -$signal 1) </dev/null >/dev/null 2>&1 &
[ "$minutes" != 0 ] || wait
"""
PIP = f"""[ "$1" = install ] || exec {BIN.resolve()}/python -m pip "$@"
echo "$*" >>~/pip.log; echo "Requirement already satisfied: $*"
"""


@dataclasses.dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int = 0
    memory: int = 8 << 30


class Network:
    def __init__(self, folder, enter):
        self.folder, self.enter = folder, enter
        self.namespace = enter[1].removeprefix("--net=")
        self.cables = itertools.count()
        # Machines are tethered to this one thread, which ends only with the network or the tests.
        self.thread = ThreadPoolExecutor(1, initializer=self._join)

    def _join(self):
        with open(self.namespace) as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0

    def inside(self, function, *arguments, **keywords):
        """Sockets, threads and processes that the function makes are in the network."""
        return self.thread.submit(function, *arguments, **keywords).result()

    def let_through(self, address, ports, verb="add"):
        """From the laptop, to each range of ports such as (22, 22)."""
        rules = "".join(
            f"rule {verb} priority 20 to {address} ipproto tcp"
            f" dport {max(first, 1)}-{min(last, 65534)} lookup main\n"
            for first, last in ports
        )
        command = [*self.enter, shutil.which("ip", path=PATH), "-batch", "-"]
        subprocess.run(command, input=rules, text=True, check=True)


@contextlib.contextmanager
def network(folder):
    require_programs("unshare", "nsenter", "ip", "ssh", "sshd", "sudo", "curl")
    require((BIN / "ray").exists(), "Ray is not installed; ./dev test all does that")
    (folder / "disks").mkdir()
    with sandbox(NETWORK, folder) as enter:
        made = Network(folder, enter)
        with made.thread:
            yield made


class Machine:
    """Its disk lasts from one boot to the next. `shares` are folders of this machine, with "ro"
    or "rw", that it sees at the same paths. `on_power_off` is told when it turns itself off."""

    def __init__(self, network, name, private_ip, hardware, env, shares, on_power_off):
        self.network, self.name, self.private_ip = network, name, private_ip
        self.hardware, self.env, self.on_power_off = hardware, ENVIRONMENT | env, on_power_off
        self.shares = {BIN.resolve().parent: "ro"} | shares
        self.disk = network.folder / "disks" / private_ip
        self.console_path = network.folder / f"console-{private_ip}"
        self.process = None
        self.lock = threading.RLock()

    @property
    def console(self):
        return self.console_path.read_text(errors="replace") if self.console_path.exists() else ""

    def _accounts(self, keys):
        files = {}
        entries = {
            "passwd": "{user}:x:{id}:{id}::/home/{user}:/bin/bash",
            "group": "{user}:x:{id}:",
        }
        for name, entry in entries.items():
            lines = Path("/etc", name).read_text().splitlines()
            lines = [line for line in lines if not 1000 <= int(line.split(":")[2]) < 60000]
            lines += [entry.format(user=user, id=id) for id, user in enumerate(keys, 1000)]
            files[f"etc/{name}"] = "\n".join(lines) + "\n"
        files["etc/shadow"] = "".join(f"{user}:*:19000::::::\n" for user in ["root", *keys])
        for user, lines in keys.items():
            if lines:  # else those on its disk stay
                files[f"home/{user}/.ssh/authorized_keys"] = "".join(f"{key}\n" for key in lines)
            # Without this file, Ray asks each cloud's metadata address where it is.
            files[f"home/{user}/ray_bootstrap_config.yaml"] = "max_workers: 0\n"
        return files

    def _settings(self):
        pairs = [f'{name}="{value}"' for name, value in self.env.items()]
        return {
            "etc/machine/shares": "".join(f"{mode} {path}\n" for path, mode in self.shares.items()),
            "etc/machine/environment": json.dumps(self.env),
            "etc/machine/docker.py": (HERE / "machine_docker.py").read_text(),
            "etc/environment": "\n".join(pairs) + "\n",
            "etc/profile": f"export {' '.join(pairs)}\n",
            "etc/bash.bashrc": "",
            "etc/hosts": f"127.0.0.1 localhost\n{self.private_ip} {self.name}\n",
            "etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
            "etc/resolv.conf": "",
            "etc/sudoers": f'Defaults env_keep += "{" ".join(self.env)}"\n'
            "ALL ALL=(ALL:ALL) NOPASSWD: ALL\n",
            "etc/ssh/sshd_config": f"SetEnv {' '.join(pairs)}\nPasswordAuthentication no\n"
            "HostKey /etc/ssh/ssh_host_ed25519_key\nSubsystem sftp internal-sftp\n",
        }

    def _programs(self):
        venv, has = BIN.resolve(), self.hardware
        # Later flags overrule these, and so does RAY_OVERRIDE_RESOURCES.
        size = f"--num-cpus={has.cpus} --num-gpus={has.gpus} --memory={has.memory}"
        programs = {
            "ray": f'[ "$1" != start ] || {{ shift; set -- start {size} "$@"; }}\n'
            f'exec {venv}/python {venv}/ray "$@"',
            "docker": 'exec sudo -E /usr/bin/python3 -IS /etc/machine/docker.py "$@"',
            **dict.fromkeys(["python", "python3"], f'exec {venv}/python "$@"'),
            **dict.fromkeys(["pip", "pip3"], PIP),
            **dict.fromkeys(["poweroff", "shutdown", "halt", "reboot"], POWER),
        }
        if has.gpus:
            programs["nvidia-smi"] = f"seq -f 'GPU %g: made up' 0 {has.gpus - 1}"
        return {f"usr/local/bin/{name}": f"#!/bin/sh\n{text}\n" for name, text in programs.items()}

    def _write_files(self, script, keys):
        folder = Path(f"{Path(self.network.namespace).parents[1]}/root{self.disk}/files")
        shutil.rmtree(folder, ignore_errors=True)
        script = script if script.startswith("#!") else f"#!/bin/sh\n{script}"
        programs = self._programs() | {"etc/machine/start-up": script}
        for name, text in (self._settings() | self._accounts(keys) | programs).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
            (folder / name).chmod(0o755 if name in programs else 0o644)

    def boot(self, script, keys, public_ip=None, script_again=""):
        """Runs `script` as root, and `script_again` after a `reboot`. `keys` has the public keys
        of each user."""
        with self.lock, self.console_path.open("ab") as console:
            self._write_files(script, keys)
            network = os.open(self.network.namespace, os.O_RDONLY)
            cable = f"cable{next(self.network.cables)}"
            address = "02:00:" + ":".join(f"{int(n):02x}" for n in self.private_ip.split("."))
            command = [
                *("setpriv", "--pdeathsig=KILL", "nsenter"),
                f"--mount={Path(self.network.namespace).with_name('mnt')}",
                *shlex.split("unshare -n -m -p -u -i --fork --kill-child --mount-proc sh"),
                *(HERE / "machine_boot.sh", self.disk, f"/proc/self/fd/{network}", cable),
                *(self.name, address, self.private_ip, GATEWAY, public_ip or ""),
            ]
            streams = {"stdin": subprocess.DEVNULL, "stdout": console, "stderr": console}
            self.process = self.network.inside(
                subprocess.Popen,
                command,
                env={"PATH": PATH, "HOME": "/root"},
                pass_fds=[network],
                start_new_session=True,
                **streams,
            )
            os.close(network)
            again = (script_again, keys, public_ip, script_again)
            threading.Thread(target=self._watch, args=(self.process, again), daemon=True).start()

    def _watch(self, process, again):
        status = process.wait()
        with self.lock:
            if self.process is not process:
                return
            self.process = None
            if status == REBOOT_STATUS:
                self.boot(*again)
                return
        self.on_power_off()

    def _first_process(self):
        pid = self.process.pid
        return proc_file(pid, f"task/{pid}/children").decode().strip()

    def cut_power(self):
        with self.lock:
            if not self.process:
                return
            first, process, self.process = self._first_process(), self.process, None
            if first:  # its parent then outlasts all that ran on the machine
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(first), 9)
            else:
                process.kill()
            process.wait()

    def run(self, line, user="root", check=True):
        """What a shell line prints there, by no way that the product has. It must have booted."""
        there = ["nsenter", "-t", self._first_process(), "-m", "-n", "-p", "-u", "-i"]
        done = subprocess.run(
            [*there, "runuser", "-l", user, "-c", line],
            env={"PATH": PATH},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S * 2,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout
