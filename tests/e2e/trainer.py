"""A training script for tests of checkpoints. It saves two files, slowly and not atomically.

Its loss is the mean of x over all its epochs, so a result shows which checkpoints it came through.
It notes in `torn` every time that it finds a checkpoint that is not whole.

So that no test depends on how soon a signal comes, it can stand still after an epoch:
    waits_at   until it is paused, if it began from nothing and its x is not `spared`
    held_at    until the file `go` exists; it makes the file `held`
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path

options = {"epochs": 9, "save_s": 0.02, "train_s": 0.08, "order": "save", "bytes": 0}
options |= json.loads(os.environ["BESOM_PARAMS"])
folder = Path(os.environ["BESOM_CHECKPOINT_DIR"])
files = [folder / "model.json", folder / "optimizer/state.json"]


def load():
    texts = [path.read_text() if path.exists() else "[]" for path in files]
    if texts[0] != texts[1] or not texts[0].endswith("]"):
        Path("torn").write_text(f"{folder}: {texts}")
        sys.exit(1)
    return json.loads(texts[0])


def save(history):
    text = json.dumps(history)
    files[1].parent.mkdir(exist_ok=True)
    # One file is open throughout. A busy machine could stretch a gap until it looked like rest.
    with files[1].open("w") as last:
        with files[0].open("w") as first:
            print(text[:-1], end="", file=first, flush=True)
            time.sleep(options["save_s"])
            first.write(text[-1])
        time.sleep(options["save_s"] / 4)
        if options["bytes"]:
            (folder / "weights").write_bytes(os.urandom(options["bytes"]))
        last.write(text)


def stand_still(until):
    """Touches its checkpoint ever more seldom, in case the save looked older than the report."""
    for tick in itertools.count(1):
        if until():
            return
        time.sleep(0.02)
        if tick >= 64 and tick.bit_count() == 1:
            files[0].touch()


history = load()
is_to_wait = not history and options["x"] != options.get("spared")
if history and options.get("restates"):
    print(f"loss={sum(history) / len(history)!r}")
while len(history) < options["epochs"]:
    if options["x"] > options.get("quits_above", 1e9) and history:
        break
    if len(history) == options.get("held_at"):
        Path("held").touch()
        stand_still(until=Path("go").exists)
    time.sleep(options["train_s"])
    history.append(options["x"])
    report = f"epoch={len(history)} loss={sum(history) / len(history)!r}\n"
    if options["order"] == "report":
        sys.stdout.write(report)
    save(history)
    if options["order"] == "save":
        sys.stdout.write(report)
    if is_to_wait and len(history) == options.get("waits_at"):
        stand_still(until=lambda: False)
