"""How soon the scaler asks a stand-in for EC2 for machines, once trials are there for them."""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench import besom
from bench.lab import ROOT, BenchError, Lab
from bench.report import Row, Target

TRIALS = 50


def delay_s(laptop: Any, cloud: Any, wait_until: Any) -> float:
    """From the first trial's start to the last machine's launch. The machines never boot."""
    before = len(cloud.launches)
    laptop.run(f"--cluster c.yaml --detach --trials {TRIALS} -j {TRIALS} -p x=0.0..1.0", ["true"])
    wait_until(lambda: len(cloud.launches) >= before + TRIALS // 2, "the launches")
    laptop.await_trials(starting=TRIALS)
    began: float = min(trial["started"] for trial in laptop.trials())
    ended: float = max(instance.launched for instance in cloud.launches[before:])
    laptop("stop")
    wait_until(lambda: not cloud.workers(), "the workers to go")
    if len(cloud.launches) != before + TRIALS // 2:
        raise BenchError(f"{len(cloud.launches) - before} machines came for {TRIALS} trials")
    return ended - began


def measure(lab: Lab) -> Iterator[Row]:
    if os.geteuid() != 0:
        print("bench: only root can make up machines, so that part is left out", file=sys.stderr)
        return
    sys.path.insert(0, str(ROOT / "tests" / "e2e"))
    os.environ["BESOM"] = str(besom.BINARY)
    machines, support = map(importlib.import_module, ("engines.machines", "support"))
    with tempfile.TemporaryDirectory() as home:
        Path(home, "cloud").mkdir()
        with machines.running("ec2", Path(home, "cloud"), real=True) as cloud:
            laptop = cloud.attach(support.Besom.within(Path(home)))
            types = {"cpu": cloud.node_type(cpus=2, max_workers=TRIALS)}
            head = cloud.node_type(resources={"CPU": 0})
            laptop.write("c.yaml", cloud.cluster_file(types, head=head, max_workers=TRIALS))
            laptop("cluster up c.yaml")
            cloud.never_boot(sys.maxsize)
            delays = [delay_s(laptop, cloud, support.wait_until) for _ in range(lab.repeats)]
    what = f"From the first of {TRIALS} trials to the order of the last machine"
    yield Row(what, 1000 * median(delays), "ms", target=Target("under 1 s", high=1000))
