"""What besom is measured against: two bare launchers, and the tuners of bench/tuners."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.lab import ROOT, SCRIPT, SLOTS, TRIALS, Lab, check_stored, timed
from bench.tuners import TIME_LIMIT_S

PEER_PYTHON = str(ROOT / ".venv/peers/bin/python")

# Ray and the AWS SDK ask cloud metadata addresses where they are, so the tuners run with no network
# but a loopback of their own. The PID namespace ends their daemons when they end.
SANDBOX = [
    "unshare",
    *(["--map-root-user"] if os.geteuid() != 0 else []),
    *("--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@"', "sh"),
]
NO_LOOKUPS = [
    "AWS_EC2_METADATA_DISABLED=true",
    "HF_HUB_OFFLINE=1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0",
    "RAY_USAGE_STATS_ENABLED=0",
]


@dataclass(frozen=True)
class Tuner:
    package: str
    variant: str
    trials: int  # enough to take some seconds

    @property
    def name(self) -> str:
        return f"{self.package} {version(self.package)}, {self.variant}"

    def run(self, folder: Path, trials: int, script: str = SCRIPT) -> float:
        """Returns trials a second. Imports and Ray's start-up are not held against the tuner."""
        (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        variables = [*NO_LOOKUPS, f"HOME={folder}", f"PYTHONPATH={ROOT}"]
        module = f"bench.tuners.with_{self.package.replace('-', '_')}"
        driver = [PEER_PYTHON, "-m", module, self.variant, str(trials), script]
        timed([*SANDBOX, "env", *variables, *driver], folder)
        result = json.loads((folder / "result.json").read_text())
        check_stored(self.name, result["stored"], trials if result["seconds"] < TIME_LIMIT_S else 1)
        return float(result["stored"] / result["seconds"])


TUNERS = [
    Tuner("optuna", "journal file", 1000),
    Tuner("optuna", "SQLite", 200),
    Tuner("syne-tune", "default", 2000),
    Tuner("syne-tune", "poll time 0", TRIALS),
    Tuner("ray", "default", 8),
    Tuner("ray", "reuse_actors", 200),
]


@functools.cache
def version(package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version({package!r}))"
    return subprocess.check_output([PEER_PYTHON, "-c", code], text=True).strip()


@functools.cache
def runnable_tuners() -> list[Tuner]:
    """All of them, or none where they cannot be kept off the network."""
    probe = subprocess.run([*SANDBOX, "true"], capture_output=True, text=True, check=False)
    if probe.returncode == 0:
        return TUNERS
    reason = probe.stderr.strip()
    print(f"bench: skipping the other tuners: no network namespace ({reason})", file=sys.stderr)
    return []


def xargs(folder: Path, trials: int, script: str = SCRIPT) -> float:
    """Returns the seconds taken."""
    (folder / "numbers").write_text("".join(f"{n}\n" for n in range(trials)))
    return timed(["xargs", "-a", "numbers", "-n1", f"-P{SLOTS}", "sh", "-c", script], folder)


def spawn_loop(lab: Lab, trials: int, command: Sequence[str] = ("sh", "-c", SCRIPT)) -> float:
    """Returns the seconds taken. With no command, it only makes the folders and logs."""
    folder = lab.folder()
    timed(["cc", "-O2", "-D_GNU_SOURCE", "-o", "loop", str(ROOT / "bench/spawn_loop.c")], folder)
    return timed(["./loop", str(trials), str(SLOTS), *command], folder)
