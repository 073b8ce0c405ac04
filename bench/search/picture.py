"""The trials that each task took to match Optuna, as an SVG dot plot."""

from collections.abc import Iterator, Mapping, Sequence

from bench.search.standing import TRIALS_MAX, Match
from bench.search.study import TRIALS

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 230, 690, 70, 19
COLOURS = ("#0072b2", "#e69f00")
TICKS = {0: "0", TRIALS // 2: "50: half", TRIALS: "100: as Optuna", 150: "150", TRIALS_MAX: "200+"}


def x_of(trials: float) -> float:
    return LEFT + (RIGHT - LEFT) * min(trials, TRIALS_MAX) / TRIALS_MAX


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:g}" y="{y + 4:g}" text-anchor="{anchor}">{words}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:g}" cy="{y:g}" r="4" fill="{colour}"/>'


def shapes(series: Mapping[str, Sequence[Match]], bottom: int) -> Iterator[str]:
    title = f"Trials that auto needs to match Optuna at {TRIALS} trials (fewer is better)"
    yield text(WIDTH / 2, 18, f'<tspan font-weight="bold">{title}</tspan>', "middle")
    for trials, label in TICKS.items():
        colour = "#555" if trials == TRIALS else "#ccc"
        yield f'<path d="M{x_of(trials):g} {TOP - ROW // 2}V{bottom}" stroke="{colour}"/>'
        yield text(x_of(trials), bottom + 12, label, "middle")
    for row, match in enumerate(next(iter(series.values()))):
        y, task = TOP + row * ROW, match.task
        yield f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#eee"/>'
        yield text(LEFT - 10, y, task.name + ", 2 objectives" * (task.objectives > 1), "end")
    for index, (label, matches) in enumerate(series.items()):
        yield dot(LEFT + 100 * index, 42, COLOURS[index])
        yield text(LEFT + 100 * index + 9, 42, label, "start")
        for row, match in enumerate(matches):
            shift = 5 * index - 2.5  # apart, so that equal figures both show
            yield dot(x_of(match.trials_needed(TRIALS)), TOP + row * ROW + shift, COLOURS[index])


def draw(series: Mapping[str, Sequence[Match]]) -> str:
    bottom = TOP + ROW * max(map(len, series.values())) - ROW // 2
    size = f'width="{WIDTH}" height="{bottom + 28}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes(series, bottom), "</svg>\n"])
