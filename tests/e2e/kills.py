"""An experiment whose tuner is killed again and again, and what must hold afterwards.

A seed fixes the experiment and the moments; only the machine's timing differs in a replay. A score
is a function of the values and the step, and trials keep a ledger of their own.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import re
import time

import pytest
from support import PATIENCE_S, column, lose_machine, sh, wait_until

STEPS, KILLS_EACH = 6, 5
SEARCHERS = ["random", "grid", "sobol", "tpe", "gp", "cmaes", "auto", "pbt"]
MANNERS = {
    "plain": "",
    "checkpoints": "--checkpoints",
    "pausing": "--checkpoints --stopping asha --min-step 2 --reduction 2",
    "pruning": "--stopping median",
    "repeats": "--repeats 2",
    "reuse": "--reuse",
    "reuse and pausing": "--reuse --checkpoints --stopping asha --min-step 2 --reduction 2",
}
RESULT = re.compile(r"^trial (\d+) (done|pruned)\b.*: loss=(\d+) .* x=(\d+) y=(\d+)$", re.M)

# Some trials ignore SIGTERM, and some leave a daemon, so that an attempt can outlast its tuner.
TRAIN = """
train() {
    trial=$1 x=$2 y=$3 state=$4/state step=0 me="$1 $(cat /proc/sys/kernel/random/uuid)"
    echo $me begin >>$LEDGER
    [ $((x % 3)) != 0 ] || [ -n "$BESOM_TRIALS_FD" ] || trap '' TERM
    [ $((x % 5)) != 0 ] || [ $DAEMONS = 0 ] ||
        setsid sh -c "while :; do echo $me tick >>$LEDGER; sleep 0.05; done" &
    if [ $SAVES = 1 ] && [ -e $state ]; then
        while read saved owner; do step=$saved; last=$owner; done <$state
        [ $step = 0 ] || [ $last = $x,$y ] || echo $me foreign >>$LEDGER
    fi
    while [ $step -lt $STEPS ]; do
        step=$((step + 1))
        echo epoch=$step loss=$((x * 100 + y * 10 + STEPS - step))
        [ $SAVES = 0 ] || echo $step $x,$y >>$state
        echo $me step >>$LEDGER
        sleep $PACE
    done
}
[ -n "$BESOM_TRIALS_FD" ] || { train $BESOM_TRIAL ${1#*=} ${2#*=} $BESOM_CHECKPOINT_DIR; exit; }
while read -r line <&"$BESOM_TRIALS_FD"; do
    set -- $(echo "$line" | tr -d '":,}')
    train $2 $5 $7 $(echo "$line" | sed 's/.*"checkpoint_dir": *"//; s/".*//')
done
"""


def seeds(usual):
    first, count = map(int, os.environ.get("BESOM_KILLS", usual).split(":"))
    return pytest.mark.parametrize("seed", range(first, first + count))


def score(params, step):
    return params["x"] * 100 + params["y"] * 10 + STEPS - step


def result_of(trial):
    return trial["state"], trial["value"], trial["params"]


def params_at(trial, step):
    stages = trial.get("schedule") or [{"until_step": None, "params": trial["params"]}]
    return next(s["params"] for s in stages if s["until_step"] is None or step <= s["until_step"])


class Ordeal:
    def __init__(self, besom, seed, engine=None):
        self.besom, self.engine, self.dice = besom, engine, random.Random(seed)
        self.folder = besom.folder / "besom-runs/e"
        self.searcher = SEARCHERS[seed % len(SEARCHERS)]
        if self.searcher == "pbt" and "sagemaker" in besom.run_flags:  # which refuses it
            self.searcher = "random"
        self.is_population = self.searcher == "pbt"
        self.manner = "checkpoints" if self.is_population else list(MANNERS)[seed % len(MANNERS)]
        self.saves = "--checkpoints" in MANNERS[self.manner]
        self.budget = 4 if self.is_population else 6 if engine else 14
        self.flags = (
            f"--name e --seed {seed} --search {self.searcher} {MANNERS[self.manner]} "
            f"{'--interval 2' if self.is_population else ''} --trials {self.budget} --grace 2 "
            f"-j {self.dice.randint(2 if engine else 1, 4)} -p x=10..99 -p y=0..9 "
            f"{engine.shared_flags if engine else ''}"
        )
        settings = {
            "LEDGER": besom.folder / "ledger",
            "STEPS": STEPS,
            "PACE": 0.3 if engine else 0.03,
            "SAVES": int(self.saves),
            "DAEMONS": int(not engine and "reuse" not in self.manner),
        }
        self.command = sh(" ".join(f"{name}={value}" for name, value in settings.items()) + TRAIN)
        if self.manner == "repeats":
            self.command[-1] = "{seed}"  # as the shell's name
        self.shown = {}  # by trial: its result, and the length of the ledger by then
        self.n_printed = 0
        self.points = {}  # by trial: the values that it was seen with
        self.kills = collections.Counter()  # by what the tuner was doing
        self.has_lost_keepers = False

    @property
    def ledger(self):
        return [line.split() for line in self.besom.lines("ledger")]

    @property
    def exists(self):
        return (self.folder / "created").exists()

    def start(self):
        if self.exists:
            return self.besom.start("resume e")
        return self.besom.start_run(self.flags, self.command)

    def note(self, trial, result, position):
        first, _ = self.shown.setdefault(trial, (result, position))
        assert result == first, f"changed: trial {trial} was shown as {first}, then as {result}"

    def read_output(self, tuner):
        position, text = len(self.ledger), tuner.err.rpartition("\n")[0]
        results = RESULT.findall(text)
        assert len(results) == len(re.findall(r"(?m)^trial \d+ (done|pruned)", text)), text
        self.n_printed += len(results)
        for trial, state, loss, x, y in results:
            self.note(int(trial), (state, int(loss), {"x": int(x), "y": int(y)}), position)

    def read_store(self):
        """Whatever was shown before must be there."""
        trials = self.besom.trials("e --curves") if self.exists else []
        over = {t["id"]: result_of(t) for t in trials if t["state"] in ("done", "pruned")}
        assert not (lost := self.shown.keys() - over.keys()), f"lost: the results of {lost}"
        position = len(self.ledger)
        for trial, result in over.items():
            self.note(trial, result, position)
        for trial in trials:
            first = self.points.setdefault(trial["id"], trial["params"])
            assert self.is_population or first == trial["params"], f"misattached: {trial}"
            for step, value in trial["curve"]:
                assert value == score(params_at(trial, step), step), f"misattached: {trial}"
        return trials

    def await_moment(self, tuner, is_last):
        """Start-up and the ending take milliseconds, so each moment is counted from a sign."""
        dice, lines = self.dice, len(self.ledger) + self.dice.randint(1, 20)
        results, lock = dice.randint(1, 3), self.folder / "lock"
        signed = lock.stat().st_mtime_ns if lock.exists() else 0
        ledger = self.besom.folder / "ledger"
        signs = {
            "spawn": (lambda: True, 0.015),
            "claim": (lambda: lock.exists() and lock.stat().st_mtime_ns != signed, 0.006),
            "work": (lambda: ledger.exists() and ledger.read_bytes().count(b"\n") >= lines, 0.1),
            "result": (lambda: len(RESULT.findall(tuner.err)) >= results, 0.01),
            "look": (lambda: len(RESULT.findall(tuner.err)) >= results, 0),
            "end": (lambda: self.has_shown_all(tuner), 0.004),
        }
        weights = [2, 3, 5, 2, 2, 0] if self.exists else [3, 3, 2, 1, 1, 0]
        name = "end" if is_last else dice.choices(list(signs), weights)[0]
        is_due, spread_s = signs[name]
        delay_s = spread_s * dice.random() ** 2
        deadline = time.monotonic() + PATIENCE_S * (5 if self.engine else 1)
        while tuner.is_running and not is_due():
            assert time.monotonic() < deadline, f"hung: {tuner.err}"
            time.sleep(0.0005 if name == "claim" else 0.02 if self.engine else 0.002)
        if name == "look":
            self.read_store()
        time.sleep(delay_s)

    def has_shown_all(self, tuner):
        printed = {int(trial) for trial, *_ in RESULT.findall(tuner.err)}
        return len(printed | self.shown.keys()) >= self.budget

    def phase(self, tuner, began_at):
        if not self.exists:
            return "making the store" if self.folder.exists() else "starting"
        if self.has_shown_all(tuner):
            return "ending"
        has_begun = any(what == "begin" for *_, what in self.ledger[began_at:])
        return "running" if has_begun else "before a trial has begun"

    def kill_once(self, is_last=False):
        """It counts only if the tuner had not ended by itself."""
        with_keepers, whole_group, awaits = (self.dice.random() < p for p in (0.25, 0.5, 0.5))
        began_at, tuner = len(self.ledger), self.start()
        self.await_moment(tuner, is_last)
        if tuner.is_running and with_keepers:
            lose_machine(self.besom, tuner)
            self.has_lost_keepers = True
        elif tuner.is_running:
            with contextlib.suppress(ProcessLookupError):
                tuner.kill(group=whole_group)
        if tuner.wait(None).popen.returncode == -9:
            self.kills[self.phase(tuner, began_at)] += 1
            self.kills["(with its keepers)"] += with_keepers
        else:
            tuner.wait()
        self.read_output(tuner)
        self.read_store()
        if awaits:  # or else the next tuner meets what this one left
            if self.has_lost_keepers and self.exists:
                self.besom("clean")
            self.check_nothing_is_left()

    def check_nothing_is_left(self, patience_s=PATIENCE_S):
        wait_until(lambda: not self.besom.processes(), "left running: processes", patience_s)
        if self.engine:
            wait_until(lambda: not self.engine.jobs(), "left running: jobs", patience_s)

    def check_ledger(self):
        ledger = self.ledger
        for trial in {line[0] for line in ledger}:
            turns = [who for who, _ in itertools.groupby(at[1] for at in ledger if at[0] == trial)]
            assert len(turns) == len(set(turns)), f"doubled: trial {trial} ran twice at once"
        for trial, (_, position) in self.shown.items():
            again = [at for at in ledger[position:] if (at[0], at[2]) == (str(trial), "begin")]
            assert not again, f"doubled: trial {trial} ran after its result was shown"
        foreign = [trial for trial, _, what in ledger if what == "foreign"]
        assert self.is_population or not foreign, f"misattached: the checkpoints of {foreign}"

    def endure(self):
        for left in reversed(range(KILLS_EACH)):
            self.kill_once(is_last=left == 0)
        self.finish()
        print("\nkills:", json.dumps(self.kills))  # for -s

    def finish(self):
        tuner = self.start()
        wait_until(lambda: not tuner.is_running, "the run to end", PATIENCE_S * 5)
        self.read_output(tuner.wait())
        trials = self.read_store()
        assert self.n_printed, f"no result is known by its line: {tuner.err}"
        assert column(trials, "id") == list(range(1, self.budget + 1))
        assert self.shown.keys() == set(column(trials, "id")), trials
        # A trial may save a step whose report nobody can read: its keeper is dead, or its pod was
        # deleted, log and all, before it was seen to run.
        has_pods = "kubernetes" in self.besom.run_flags
        may_have_gaps = self.saves and (self.has_lost_keepers or has_pods)
        for trial in trials:
            steps = [step for step, _ in trial["curve"]]
            assert trial["value"] == trial["curve"][-1][1], f"misattached: {trial}"
            if trial["state"] == "done" and not may_have_gaps:
                assert steps == list(range(1, STEPS + 1)), f"lost: steps of {trial}"
        self.check_ledger()
        self.check_nothing_is_left()
