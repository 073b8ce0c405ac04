"""Following a trial's output, however much there is and whatever it holds."""

import random
import re

from support import column, hold, proc_file, sh, wait_until

MB = 1 << 20
LOG_BYTES_MAX = 16 * MB


def peak_bytes(besom):
    """The most memory that any of besom's processes has held."""
    own = [pid for pid, name in besom.processes().items() if name in ("besom", "trial-keeper")]
    peaks = [re.search(rb"VmHWM:\s*(\d+)", proc_file(pid, "status")) for pid in own]
    return max(int(peak[1]) for peak in peaks if peak) * 1024


def test_following_prints_output_as_it_comes_and_ends_with_the_trial(besom):
    script = f"echo early; {hold('go{trial}')}; echo late >&2; {hold('end')}; echo loss=1"
    tuner = besom.start_run("-p x=1,2", sh(script))
    besom.await_trials(running=1)
    first, second = besom.start("logs -f 1"), besom.start("logs -f 2")
    wait_until(lambda: first.out == "early\n", "the first line")
    besom.touch("go1")
    wait_until(lambda: first.out == "early\nlate\n", "the second line")
    besom.touch("end")
    assert first.wait().out == "early\nlate\nloss=1\n"
    wait_until(lambda: second.out == "early\n", "the trial that had not begun")
    tuner.kill()
    second.wait()


def test_a_flood_takes_bounded_memory_and_its_log_keeps_both_ends(besom):
    # Or what ASan holds back of freed memory would be most of what is measured.
    besom.env["ASAN_OPTIONS"] += ":quarantine_size_mb=4"
    flood = f"head -c {300 * MB} /dev/zero"
    script = f"echo first; {flood}; echo; echo >flooded; {hold('go')}; echo loss=1"
    tuner = besom.start_run("--name e", sh(script))
    besom.await_lines("flooded")
    assert peak_bytes(besom) < 100 * MB
    besom.touch("go")
    tuner.wait()
    log = (besom.folder / "besom-runs/e/trials/1/output.log").read_bytes()
    assert len(log) <= LOG_BYTES_MAX
    assert (log[:6], log[-8:]) == (b"first\n", b"\nloss=1\n")
    assert log.count(b"left out") == 1


def test_following_across_a_cut_repeats_nothing_and_reaches_the_end(besom):
    def count(first, last):
        return f"seq -f %0999.0f {first} {last}"

    script = f"{count(1, 10_000)}; {hold('go')}; {count(10_001, 40_000)}; echo loss=1"
    tuner = besom.start_run("", sh(script))
    besom.await_trials(running=1)
    follower = besom.start("logs -f 1")
    wait_until(lambda: follower.out_path.stat().st_size == 10_000_000, "the first part")
    besom.touch("go")
    tuner.wait()
    lines = follower.wait().out.splitlines()
    numbers = [int(line) for line in lines if len(line) == 999 and line.isdigit()]
    assert numbers == sorted(set(numbers))
    assert (numbers[:10_000], numbers[-1000:]) == ([*range(1, 10_001)], [*range(39_001, 40_001)])
    assert lines[-1] == "loss=1"


def test_bytes_that_are_not_text_are_kept_and_harm_nothing(besom):
    printed = random.Random(1).randbytes(2 * MB) + b"\n\nloss=0.5\n"
    (besom.folder / "printed").write_bytes(printed)
    besom.run("", ["cat", "printed"])
    assert column(besom.trials(), "value") == [0.5]
    assert besom("logs 1").out_path.read_bytes() == printed
    assert besom("logs 1 --json").json_lines[-1]["line"] == "loss=0.5"
    besom("trials --csv").out_path.read_bytes().decode()
