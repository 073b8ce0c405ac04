"""Trials a second on a real control plane, beside the same pods sent straight to its API."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import besom, engines
from bench.lab import ROOT, SCRIPT, SLOTS, Lab, check_stored, timed
from bench.report import Row, Target

TRIALS = 300
DIRECT = "a client that watches the API"


def direct(folder: Path, trials: int, cluster: Any, kubeconfig: Path) -> float:
    program = [sys.executable, str(ROOT / "bench" / "kubernetes_direct.py")]
    arguments = [str(kubeconfig), cluster.image, str(trials), str(SLOTS), SCRIPT]
    seconds = timed([*cluster.enter, *program, *arguments], folder)
    check_stored(DIRECT, (folder / "bench.log").read_text().count("loss="), trials)
    return seconds


def measure(lab: Lab) -> Iterator[Row]:
    trials = lab.scaled(TRIALS)
    if os.geteuid() != 0 or not (ROOT / ".venv" / "kubernetes").exists():
        print("bench: Kubernetes needs root and micromamba, so that part is left out")
        return
    # Not in the scratch folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as home, engines.running("kubernetes", Path(home)) as kube:
        kubeconfig = Path(home, "admin.json")
        enter = [*kube.enter, "env", f"KUBECONFIG={kubeconfig}"]
        search = f"{kube.flags} --search random -p x=0.0..1.0"
        rates = lab.medians(
            {
                "besom": lambda: trials / besom.run(lab.folder(), trials, SCRIPT, enter, search),
                DIRECT: lambda: trials / direct(lab.folder(), trials, kube, kubeconfig),
            }
        )
    target = Target("at least 0.9 times", low=0.9, of_ratio=True)
    yield Row("Trials a second on Kubernetes", rates["besom"], "/s", DIRECT, rates[DIRECT], target)
