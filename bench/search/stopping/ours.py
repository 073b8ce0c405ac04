"""besom's `search: auto` with a stopping rule, joined in this process as the core joins them."""

import math
from contextlib import closing
from ctypes import c_double

from bench.lab import BenchError
from bench.search.ours import library, load_spec
from bench.search.space import Point, experiment_text
from bench.search.stopping import study
from bench.search.stopping.tasks import Task
from bench.search.study import Curve

RULING_GO_ON = 0
FINISH_DONE, FINISH_PRUNED, FINISH_FAILED = 0, 1, 3


class Besom:
    def __init__(self, task: Task, rule: str, seed: int) -> None:
        self.c = library()
        self.names = [param.name for param in task.space]
        # Epochs are the budget, so that of trials is one that cannot run out.
        self.spec = load_spec(experiment_text(task.space, 1, "auto", seed, study.EPOCHS, rule))
        self.searcher = self.c.searcher_new(self.spec)
        self.stopper = None if rule == "none" else self.c.stopper_new(self.spec)

    def close(self) -> None:
        self.c.stopper_free(self.stopper)
        self.c.searcher_free(self.searcher)
        self.c.spec_free(self.spec)

    def start(self, trial: int) -> Point:
        scores, values = (c_double * 1)(), (c_double * len(self.names))()
        while self.stopper and (pupil := self.c.stopper_next_lesson(self.stopper, scores)):
            self.c.searcher_observe(self.searcher, pupil, scores)
        if not self.c.searcher_suggest(self.searcher, trial, values):
            raise BenchError(f"no point was found for trial {trial}")
        return dict(zip(self.names, values[:], strict=True))

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        if not self.stopper:
            return True
        ruling = self.c.stopper_report(self.stopper, trial, epoch, (c_double * 1)(loss))
        return bool(ruling == RULING_GO_ON)

    def finish(self, trial: int, loss: float, is_whole: bool) -> None:
        is_pruned = math.isfinite(loss) and not is_whole
        if not is_pruned:
            self.c.searcher_observe(
                self.searcher, trial, (c_double * 1)(loss) if is_whole else None
            )
        if self.stopper:
            finish = FINISH_DONE if is_whole else FINISH_PRUNED if is_pruned else FINISH_FAILED
            self.c.stopper_finish(self.stopper, trial, finish)


def run(task: Task, rule: str, workers: int, seed: int, epochs: int = study.EPOCHS) -> Curve:
    with closing(Besom(task, rule, seed)) as tuner:
        return study.run(task, tuner, workers, epochs)
