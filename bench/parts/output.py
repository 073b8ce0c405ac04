"""How fast one trial's output is read, logged and searched for metrics."""

import random
import shlex
from collections.abc import Callable, Iterator

from bench import besom
from bench.lab import BenchError, Lab, timed
from bench.report import Row, Target

SAMPLE_LINES = 100_000
TOTAL_BYTES = 400_000_000
FINAL_LOSS = 0.125


def log_line(step: int, rng: random.Random) -> str:
    return (
        f"2025-03-14 09:{step // 60 % 60:02}:{step % 60:02},{rng.randrange(1000):03} INFO "
        f"[data.loader] Read shard {step} from /data/train/part-{rng.randrange(10**5):05}.tar\n"
    )


def metric_line(step: int, rng: random.Random) -> str:
    return (
        f"step={step} loss={rng.random():.6f} accuracy={rng.random():.4f} "
        f"lr={rng.random() / 100:.3e} grad_norm={rng.random() * 10:.3f}\n"
    )


def bar_frame(step: int, rng: random.Random) -> str:
    epoch, batch = divmod(step, 1000)
    return (
        f"\rEpoch {epoch}: {batch // 10:3}%|{'█' * (batch // 50):20}| {batch + 1}/1000 "
        f"[00:12<00:34, {rng.uniform(20, 40):.2f}it/s, loss={rng.random():.4f}]"
    ) + ("\n" if batch == 999 else "")


KINDS = {"log text": log_line, "lines of metrics": metric_line, "a redrawing bar": bar_frame}


def measure_kind(lab: Lab, kind: str, line: Callable[[int, random.Random], str]) -> Row:
    rng = random.Random(0)
    sample = lab.folder() / "sample"
    size = sample.write_bytes("".join(line(step, rng) for step in range(SAMPLE_LINES)).encode())
    copies = lab.scaled(TOTAL_BYTES // size)
    script = f"{shlex.join(['cat', *[str(sample)] * copies])}; echo loss={FINAL_LOSS}"

    def read_by_besom() -> float:
        folder = lab.folder()
        seconds = besom.run(folder, 1, script)
        if besom.query(folder, "best")["value"] != FINAL_LOSS:
            raise BenchError(f"besom missed the last value after {kind}")
        return seconds

    def read_by_cat() -> float:
        return timed(["sh", "-c", f"({script}) | cat >/dev/null"], lab.folder())

    seconds = lab.medians({"besom": read_by_besom, "cat": read_by_cat})
    megabytes = size * copies / 1e6
    return Row(
        f"Reading {megabytes:.0f} MB of {kind}",
        megabytes / seconds["besom"],
        "MB/s",
        "a pipe into `cat`",
        megabytes / seconds["cat"],
        Target("at least 200 MB/s", low=200),
    )


def measure(lab: Lab) -> Iterator[Row]:
    for kind, line in KINDS.items():
        yield measure_kind(lab, kind, line)
