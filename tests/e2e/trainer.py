"""A training script for tests of checkpoints. It saves two files, slowly and not atomically.

Its loss is the mean of x over all its epochs, so a result shows which checkpoints it came through.
It notes in `torn` every time that it finds a checkpoint that is not whole.
"""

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
    with files[0].open("w") as file:
        print(text[:-1], end="", file=file, flush=True)
        time.sleep(options["save_s"])
        file.write(text[-1])
    time.sleep(options["save_s"] / 4)
    files[1].parent.mkdir(exist_ok=True)
    files[1].write_text(text)
    if options["bytes"]:
        (folder / "weights").write_bytes(os.urandom(options["bytes"]))


history = load()
if history and options.get("restates"):
    print(f"loss={sum(history) / len(history)!r}")
while len(history) < options["epochs"]:
    if options["x"] > options.get("quits_above", 1e9) and history:
        break
    time.sleep(options["train_s"])
    history.append(options["x"])
    report = f"epoch={len(history)} loss={sum(history) / len(history)!r}\n"
    if options["order"] == "report":
        sys.stdout.write(report)
    save(history)
    if options["order"] == "save":
        sys.stdout.write(report)
