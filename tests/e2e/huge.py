"""An experiment with more trials than a page holds, made by copying one trial's row."""

import contextlib
import sqlite3

from support import sh

PART = 100_000
TRIALS = PART + 2000


def make_huge(besom, n_params=1):
    more = "".join(f" -p c{number}=1" for number in range(1, n_params))
    besom.run(f"--name huge --trials 1 -p x=0.0..1.0{more}", sh("echo loss=1"))
    swell(besom)


def swell(besom):
    """Of `huge`, which has one trial. A trial's score is its number, and trial 1500 waits."""
    with contextlib.closing(sqlite3.connect(besom.folder / "besom-runs/huge/results.db")) as db, db:
        names = [row[1] for row in db.execute("PRAGMA table_info(trials)")]
        changed = {"id": "n", "value": "n", "revision": "revision + n"}
        db.execute(
            f"WITH counted(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM counted WHERE n < {TRIALS})"
            f" INSERT INTO trials SELECT {', '.join(changed.get(name, name) for name in names)}"
            " FROM counted, trials WHERE id = 1"
        )
        db.execute("UPDATE trials SET state = 'waiting', value = NULL WHERE id = 1500")
