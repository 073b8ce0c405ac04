"""Each trial's own configuration file."""

import json
import shlex

from support import sh

AWKWARD = "it's 100% \\n \"é\" $HOME"


def test_the_best_line_makes_the_file_again(besom):
    flags = f"--name e -p opt.lr=1,2 -p {shlex.quote('opt.note=' + AWKWARD)}"
    besom.run(flags, sh("cp {config} seen; echo loss={opt.lr}"))
    (own,) = (path for path in besom.root.rglob("config.json") if '"lr": 1' in path.read_text())
    for _ in ("copied from the trial's folder", "written out"):
        (besom.folder / "seen").unlink()
        besom.spawn("sh", "-c", besom("best --command").out).wait()
        assert json.loads(besom.lines("seen")[0]) == {"opt": {"lr": 1, "note": AWKWARD}}
        own.unlink(missing_ok=True)
