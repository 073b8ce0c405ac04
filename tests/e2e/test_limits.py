"""Each limit on what users write and trials print is tried under a cap on memory and CPU time."""

import mmap
import os
from collections.abc import Callable
from typing import NamedTuple

import pytest
from support import sh

HEAD = "minimize: loss\nsearch: random\nbudget: {trials: 1000}\n"
BASE = HEAD + "command: echo\n"
SWEEP = "method: random\nmetric: {name: loss}\ncommand: [echo]\nparameters:\n"


class Limit(NamedTuple):
    most: int
    said: str
    make: Callable[[int], str | dict[str, str]]  # an experiment, or files of which e.yaml is one
    times_past: int = 100  # how far beyond it is tried, short of where another limit answers


def each(count, item):
    """`item` so many times, with its number in place of each #."""
    return "".join(item.replace("#", str(number)) for number in range(count))


def filled(size, start, line="#" * 63 + "\n"):
    count, rest = divmod(size - len(start), len(line))
    return start + line * count + "\n" * rest


def with_x(value):
    return f"{BASE}parameters:\n  x: {value}\n"


def with_base(text):
    return {"e.yaml": HEAD + "command: echo {config}\nconfig: b.yaml", "b.yaml": text}


def with_results(text, n_constants=0):
    constants = each(n_constants, "  c#: 1\n")
    return {"e.yaml": with_x("0.0..1.0") + constants + "from: r.csv", "r.csv": text}


def using(count):
    files = {f"{i}.yaml": f"use: {i + 1}.yaml" for i in range(1, count)}
    return files | {"e.yaml": BASE + "use: 1.yaml", f"{count}.yaml": "use: none"}


def with_formulas(count):
    lets = each(min(count, 400), "  v#: 1\n")
    return f"{BASE}let:\n{lets}constraints:\n" + each(max(count - 400, 1), "- v0 > -#\n")


def with_resources(count):
    return f"{BASE}resources: {{{each(count, 'r#: 1, ')}}}\ncapacity: {{{each(count, 'r#: 1, ')}}}"


def with_points(count):
    space = with_x("0.0..1.0") + each(255, "  p#: 1..9\n")
    return space + "points:\n" + each(count, "- {x: 0.#1}\n")


LIMITS = {
    "file": Limit(1 << 20, "1 MB", lambda n: filled(n, BASE), 20),
    "line": Limit(64 << 10, "64 kB", lambda n: BASE + "#" * n, 15),
    "nesting": Limit(16, "16 deep", lambda n: with_x(f"{{value: {'[' * (n - 2)}{']' * (n - 2)}}}")),
    "keys": Limit(512, "512 keys", lambda n: with_x(f"{{value: {{{each(n, 'k#: 1, ')}}}}}"), 10),
    "items": Limit(10_000, "10000 items", lambda n: BASE + "exclude:\n" + each(n, "- #\n"), 10),
    "points": Limit(10_000, "10000 items", with_points, 5),
    "choices": Limit(10_000, "10000", lambda n: with_x(each(n - 1, "c#,\n   ") + "z"), 2),
    "values of a sweep": Limit(
        10_000, "10000", lambda n: SWEEP + "  x:\n    values:\n" + each(n, "    - #.5\n"), 5
    ),
    "aliases": Limit(
        1023, "1 MB", lambda n: BASE + f"exclude: [&a {'a' * 112}{', *a, *a, *a, *a' * 2 * n}]", 1
    ),
    "parameters": Limit(256, "256", lambda n: with_x(1) + each(n - 1, "  p#: 1..9\n"), 1),
    "words": Limit(10_000, "10000 words", lambda n: HEAD + "command: echo" + "\n a" * (n - 1), 3),
    "braces": Limit(1024, "1024 names", lambda n: HEAD + "command: echo" + "\n {trial}" * n, 9),
    "name": Limit(128, "128 bytes", lambda n: BASE + "name: " + "a" * n),
    "objectives": Limit(8, "8 obj", lambda n: BASE + f"maximize: [{each(n - 1, 'm#, ')}]"),
    "integer": Limit(10**15, "1e15", lambda n: with_x(f"1..{n}")),
    "float": Limit(100, "1e100", lambda n: with_x(f"1.0..1e{n}"), 3),
    "step": Limit(9, "billionth", lambda n: with_x(f"0.0..1.0:1e-{n}"), 30),
    "beta": Limit(10_000, "10000", lambda n: with_x(f"{{beta: [{n}, {n}]}}")),
    "trials": Limit(10**9, "1000000000", lambda n: with_x("0.0..1.0").replace("1000", str(n))),
    "parallel": Limit(10_000, "10000", lambda n: BASE + f"parallel: {n}"),
    "retries": Limit(1000, "1000", lambda n: BASE + f"retries: {n}"),
    "repeats": Limit(1000, "1000", lambda n: HEAD + f"command: echo {{seed}}\nrepeats: {n}"),
    "population": Limit(
        4096, "4096", lambda n: with_x("0.0..1.0").replace("1000", str(n)).replace("random", "pbt")
    ),
    "time": Limit(3650, "3650d", lambda n: BASE + f"trial_timeout: {n}d"),
    "expression": Limit(2000, "2000 bytes", lambda n: BASE + f"let:\n  v: 1 +{' ' * (n - 4)}1", 30),
    "brackets": Limit(49, "50 deep", lambda n: BASE + f"let:\n  v: {'(' * n}1{')' * n}", 19),
    "operations": Limit(199, "200 operations", lambda n: BASE + "let:\n  v: 1" + "+1" * n, 4),
    "expressions": Limit(768, "768", with_formulas, 10),
    "groups of workers": Limit(
        7,
        "7 groups",
        lambda n: BASE + "resources:\n  workers:\n" + each(n, "    g#: {count: 0, cpus: 1}\n"),
        50,
    ),
    "workers": Limit(
        100_000, "100000", lambda n: BASE + f"resources: {{workers: {{count: {n}, cpus: 1e-6}}}}"
    ),
    "resources": Limit(8, "8 resources", with_resources, 50),
    "used files": Limit(8, "8 files", using, 10),
    "base": Limit(60 << 10, "60 kB", lambda n: with_base(filled(n, "a:\n", "- 1\n"))),
    "nesting of a base": Limit(100, "100 deep", lambda n: with_base(f"a: {'[' * n}{']' * n}"), 300),
    "columns": Limit(
        100_000,
        "100000 columns",
        lambda n: with_results(f"x,loss{each(n - 2, ',c#')}\n0.5,1{',' * (n - 2)}"),
        10,
    ),
}
# These take minutes under sanitizers.
LARGE_LIMITS = {
    "results": Limit(10**6, "1000000", lambda n: with_results("x,loss\n" + each(n, ".#1,1\n")), 5),
    "values of results": Limit(
        10**5, "100000", lambda n: with_results("x,loss\n" + each(n, ".#1,1\n"), 255), 10
    ),
    "bytes of results": Limit(
        256 << 20,
        "256 MB",
        lambda n: with_results(filled(n, "x,loss,note\n", f"0.5,1,{'a' * 4000}\n")),
        1,
    ),
}
TRIED = LIMITS | (LARGE_LIMITS if os.environ.get("BESOM_LARGE_LIMITS") else {})


def has_sanitizer():
    with open(os.environ["BESOM"], "rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).find(b"__asan_init") >= 0


def capped(besom, megabytes, seconds):
    if not has_sanitizer():
        return besom.but(under=["prlimit", f"--as={megabytes << 20}", f"--cpu={seconds}"])
    # It reserves terabytes of addresses, and holds on to what is freed.
    options = f"{besom.env['ASAN_OPTIONS']}:quarantine_size_mb=16:hard_rss_limit_mb={megabytes}"
    return besom.but(under=["prlimit", f"--cpu={10 * seconds}"], ASAN_OPTIONS=options)


def lay_out(besom, made):
    for name, text in (made if isinstance(made, dict) else {"e.yaml": made}).items():
        (besom.folder / name).write_text(text)


@pytest.mark.heavy
@pytest.mark.parametrize("name", TRIED)
def test_a_limit_can_be_met_and_is_named_when_it_is_passed(besom, name):
    limit = TRIED[name]
    besom = capped(besom, 2048, 20) if name in LARGE_LIMITS else capped(besom, 512, 2)
    lay_out(besom, limit.make(limit.most))
    besom("plan e.yaml")
    for size in {limit.most + 1, (limit.most + 1) * limit.times_past}:
        lay_out(besom, limit.make(size))
        assert limit.said in besom("plan e.yaml", status=2).err


@pytest.mark.parametrize("flags", ["/dev/zero", "e.yaml --use /dev/zero", "e.yaml --config z.yaml"])
def test_an_endless_file_is_refused(besom, flags):
    lay_out(besom, BASE)
    (besom.folder / "z.yaml").symlink_to("/dev/zero")
    assert "larger than" in capped(besom, 512, 2)(f"plan {flags}", status=2).err


def repeated(text, size):
    return f"yes '{text}' | tr -d '\\n' | head -c {size}"


# Each prints far more than is kept, in proportion to a size in bytes.
TORRENTS = {
    "line": lambda size: repeated("a=1 ", size),
    "name": lambda size: repeated("a", size) + "; echo =1",
    "words of a name": lambda size: repeated("a ", size) + "; echo b=1",
    "nesting": lambda size: repeated('{"a":', size),
    "names": lambda size: f"seq -f name%.0f=1 {size // 16}",
    "points": lambda size: f"seq -f 'step=%.0f loss=1' {size // 16}",
    "exact line": lambda size: """printf '[besom] {'; """ + repeated('"a": 1, ', size),
}


@pytest.mark.heavy
@pytest.mark.parametrize("name", TORRENTS)
def test_output_past_a_limit_costs_the_score_nothing(besom, name):
    size = 256 << 20 if os.environ.get("BESOM_LARGE_LIMITS") else 2 << 20
    capped(besom, 1024, 20).run("", sh(f"{TORRENTS[name](size)}; echo; echo loss=0.5"))
    (trial,) = besom.trials("--curves")
    assert trial["value"] == 0.5
    assert len(trial["metrics"]) <= 257 and len(trial["curve"]) <= 10_000
