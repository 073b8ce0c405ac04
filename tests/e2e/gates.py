"""Trials that note their start and then wait, so that a test decides when each one ends.

run = start_gated(besom, "--trials 3 -j 2")
await_starts(besom, 2)                       [(trial, its CUDA_VISIBLE_DEVICES), ...]
await_reason(besom, "limit of 2"); release(besom, 1); finish(besom, run)
"""

from support import sh, wait_until

# With `memory` given there is no ramp-up, and a random search does not hold trials back to learn.
PLAIN = "-p x=1..9999 --pass none --search random --memory 1M"


def gated(first=":", last="echo loss={trial}"):
    return sh(
        f'{first}; echo "{{trial}} $CUDA_VISIBLE_DEVICES" >>starts;'
        f" until [ -e go ] || [ -e go-{{trial}} ]; do sleep 0.05; done; {last}"
    )


def start_gated(besom, flags, **steps):
    return besom.start_run(f"{PLAIN} {flags}", gated(**steps))


def starts(besom):
    """In the order in which they happened."""
    pairs = (line.split(" ") for line in besom.lines("starts"))
    return [(int(trial), gpus) for trial, gpus in pairs]


def await_starts(besom, count):
    besom.await_lines("starts", count)
    return starts(besom)


def places(pairs):
    return sorted(gpus for _, gpus in pairs)


def release(besom, *trials):
    for trial in trials:
        besom.touch(f"go-{trial}")


def finish(besom, *runs):
    besom.touch("go")
    for run in runs:
        run.wait()


def await_reason(besom, text, name=""):
    """Returns the first wait whose reason holds `text`."""
    waits = []

    def find():
        waits[:] = besom(f"why --json {name}", status=None).json_lines
        return next((wait for wait in waits if text in wait["reason"]), None)

    try:
        return wait_until(find, repr(text))
    except AssertionError as error:
        raise AssertionError(f"{error}, but the waits are {waits}") from None


def outcomes(besom, name=""):
    return [(trial["state"], trial["attempts"]) for trial in besom.trials(name)]
