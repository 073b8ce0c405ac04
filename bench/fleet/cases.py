"""Random inputs for a plan. Machines have the sizes that clouds sell, at scattered prices."""

from random import Random
from typing import TypedDict

Shape = tuple[float, float, float]  # CPUs, GPUs, GiB
Demand = tuple[int, list[tuple[int, Shape]]]  # trials, and the bundles of each
Offer = tuple[Shape, float, int]  # a machine, its price, and the most that may be bought
NO_LIMIT = 100_000


class Case(TypedDict):
    demands: list[Demand]
    rooms: list[Shape]
    types: list[Offer]
    most: int


PLAIN = [(cpus, 0, cpus * gib) for cpus in (2, 4, 8, 16, 32, 48, 64) for gib in (2, 4, 8)]
WITH_GPUS = [(4, 1, 16), (8, 1, 32), (16, 1, 64), (24, 2, 96), (48, 4, 192), (32, 4, 244)]
LARGEST = (96, 8, 768)


def fits(part: Shape, whole: Shape) -> bool:
    return all(a <= b + 1e-9 for a, b in zip(part, whole, strict=True))


def offer(random: Random, shape: Shape, most: int = NO_LIMIT) -> Offer:
    listed = 0.033 * shape[0] + 0.45 * shape[1] + 0.004 * shape[2]
    return shape, round(listed * random.uniform(0.7, 1.3), 4), most


def usual_process(random: Random) -> Shape:
    """Its shares of GPUs divide a whole one, since Ray's scheduler adds shares up across GPUs."""
    gpus = random.choice([0, 0, 0, 0, 0.25, 0.5, 1, 1, 2])
    return random.choice([1, 1, 2, 2, 3, 4, 6, 8]), gpus, random.choice([0, 1, 2, 4, 8, 12, 24])


def odd_process(random: Random) -> Shape:
    gpus = random.choice([0, 0, 0, 1, round(random.uniform(0.05, 0.9), 2)])
    return round(random.uniform(0.5, 8), 2), gpus, round(random.uniform(0.5, 30), 3)


def rooms(random: Random, types: list[Offer], count: int) -> list[Shape]:
    """Machines that are partly in use."""
    return [
        (random.randint(0, int(cpus)), random.randint(0, int(gpus)), random.randint(0, int(gib)))
        for (cpus, gpus, gib), _, _ in random.choices(types, k=count)
    ]


def small(random: Random, scale: int = 1) -> Case:
    """Up to 5 kinds of trial, 8 times `scale` of each, and 6 types; a third have tight limits."""
    is_tight = random.random() < 1 / 3
    shapes: list[Shape] = [*random.sample(PLAIN, random.randint(1, 3))]
    shapes += random.sample([*WITH_GPUS, LARGEST], random.randint(1, 3))
    types = [
        offer(random, s, random.randint(1, 6) * scale if is_tight else NO_LIMIT) for s in shapes
    ]
    demands: list[Demand] = []
    for _ in range(random.randint(1, 5)):
        bundles = [(1, usual_process(random))]
        while not any(fits(bundles[0][1], shape) for shape in shapes):
            bundles = [(1, usual_process(random))]
        if random.random() < 0.2:
            bundles.append((random.randint(1, 4), (1, 0, 1)))
        demands.append((random.randint(1, 8 * scale), bundles))
    most = random.randint(3, 12) * scale if is_tight else NO_LIMIT
    return Case(
        demands=demands, rooms=rooms(random, types, random.randint(0, 2)), types=types, most=most
    )


def large(random: Random, trials: int, shapes: int, running: int, most: int) -> Case:
    """With 20 types. One trial in ten has four workers beside it."""
    types = [offer(random, s) for s in [*random.sample(PLAIN, 13), *WITH_GPUS, LARGEST]]
    process = usual_process if shapes <= 10 else odd_process
    demands: list[Demand] = [
        (trials // shapes, [(1, process(random))] + [(4, (1, 0, 1))] * (index % 10 == 9))
        for index in range(shapes)
    ]
    return Case(demands=demands, rooms=rooms(random, types, running), types=types, most=most)
