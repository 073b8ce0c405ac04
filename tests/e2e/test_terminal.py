"""What a run shows, on a terminal and off one."""

import json
import os
import re
import shutil
import subprocess
import unicodedata

import pytest
from support import column, hold, require, sh, wait_until
from terminal import COLOUR, Terminal

FLAGS = "--name e --trials 6 -p x=1..99"
FIFTH_WAITS = sh(f"[ {{trial}} != 5 ] || {hold('go')}; echo loss=0.{{trial}}")


def test_the_live_view_shows_progress_the_best_and_silence(besom):
    terminal = Terminal(besom, f"{FLAGS} --time 1h", FIFTH_WAITS)
    terminal.await_text(r"█+░+ 4/6 trials")
    terminal.await_text(r"best: loss=0\.1 in trial 1")
    terminal.await_text(r"trial 5 running .*silent for \d+s")
    besom.touch("go")
    assert "e finished after" in terminal.wait()
    assert COLOUR.search(terminal.raw)


def test_the_live_view_shows_the_time_left(besom):
    terminal = Terminal(besom, "--time 1h", sh(f"{hold('go')}; echo loss=1"))
    terminal.await_text(r"about .* left")
    besom.touch("go")
    terminal.wait()


def test_no_color_keeps_the_live_view_without_colours(besom):
    terminal = Terminal(besom.but(NO_COLOR="1"), FLAGS, FIFTH_WAITS)
    terminal.await_text("4/6 trials")
    besom.touch("go")
    terminal.wait()
    assert not COLOUR.search(terminal.raw)


def test_a_dumb_terminal_gets_plain_lines(besom):
    terminal = Terminal(besom.but(TERM="dumb"), FLAGS, sh("echo loss=1"))
    assert "trial 6 done" in terminal.wait()
    assert "\033" not in terminal.raw


@pytest.mark.parametrize(("columns", "rows"), [(30, 30), (12, 4)])
def test_the_live_view_fits_a_small_terminal(besom, columns, rows):
    terminal = Terminal(besom, FLAGS, FIFTH_WAITS, columns=columns, rows=rows)
    erase = re.compile(r"\r\033\[\d+A\033\[J")
    terminal.await_text("best: loss")
    besom.touch("go")
    terminal.wait()
    introduction, *frames, _summary = erase.split(terminal.raw)
    for frame in [introduction.partition("besom-runs/e\r\n")[2], *frames]:
        lines = COLOUR.sub("", frame).splitlines()
        assert len(lines) < rows
        assert all(len(line) < columns for line in lines)


def test_typing_ctrl_c_interrupts_the_run(besom):
    terminal = Terminal(besom, FLAGS, FIFTH_WAITS)
    terminal.await_text("trial 5 running")
    terminal.type(b"\x03")
    assert "besom resume e" in terminal.wait(130)
    assert column(besom.trials(), "state") == ["done"] * 4 + ["waiting"]


def test_a_run_goes_on_when_its_terminal_is_lost(besom):
    terminal = Terminal(besom, FLAGS, FIFTH_WAITS)
    terminal.await_text("trial 5 running")
    terminal.hang_up()
    besom.await_lines("besom-runs/e/besom.log")
    besom.touch("go")
    terminal.tuner.wait()
    assert column(besom.trials(), "attempts") == [1] * 6
    assert "trials: 6 done" in besom.lines("besom-runs/e/besom.log")


def test_off_a_terminal_progress_is_plain_lines_and_results_go_to_stdout(besom):
    run = besom.run(FLAGS, sh("echo noise; echo loss=0.{trial}"))
    assert re.findall(r"^trial (\d) done", run.err, re.M) == list("123456")
    assert not re.search("[\033\r]|^noise", run.err + run.out, re.M)
    assert "trials: 6 done\nbest: loss=0.1 in trial 1\n" in run.out


def test_quiet_prints_only_the_summary(besom):
    run = besom.run(f"{FLAGS} --quiet", sh("echo loss={x}"))
    assert run.err == ""
    assert "trials: 6 done" in run.out


def test_a_run_goes_on_when_its_output_pipe_closes(besom):
    tuner = besom.start_run(FLAGS, FIFTH_WAITS, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    tuner.popen.stdout.readline()
    tuner.popen.stdout.close()
    besom.touch("go")
    tuner.wait()
    assert column(besom.trials(), "state") == ["done"] * 6


@pytest.mark.parametrize("closed", ["<&- >&- 2>&-", ">&-", "2>&-"])
def test_a_run_goes_on_with_its_standard_streams_closed(besom, closed):
    tuner = besom.but(under=sh(f'exec "$@" {closed}')).start_run(FLAGS, FIFTH_WAITS)
    besom.await_trials(done=4, running=1)
    besom.touch("go")
    tuner.wait()
    assert column(besom.trials(), "state") == ["done"] * 6
    assert b"trial" not in (besom.folder / "besom-runs/e/lock").read_bytes()


def test_a_reader_whose_output_is_closed_or_full_fails(besom):
    besom.run(FLAGS, sh("echo loss=1"))
    for command in ("trials", "logs 1"):
        for output in (">&-", ">/dev/full"):
            reader = besom.but(under=sh(f'exec "$@" {output}'))
            assert "cannot write the output" in reader(command, status=1).err


def test_a_failed_trials_output_cannot_steer_the_terminal(besom):
    run = besom.run("", sh(r"printf '\033[2J\033[31mboom\007\n'; exit 1"), status=1)
    assert "boom" in run.err
    assert not re.search("[\033\007]", run.err)


def test_a_value_cannot_steer_the_terminal_and_its_command_still_repeats_it(besom):
    value = "it's \033[2J\a\r\x9b2J 学"
    besom.write("e.yaml", json.dumps({"parameters": {"v": [value]}}))
    plain, command = besom.but(TERM="dumb"), sh('echo "$1"; echo loss=1')
    readers = ["status", "best", "best --command", "trials", "trials --csv", "list"]
    for call in [("e.yaml", command), *([reader] for reader in readers)]:
        terminal = Terminal(plain, *call)
        terminal.wait()
        assert not re.search("[\033\a\x9b]|\r(?!\n)", terminal.written.decode()), call
    assert value in besom.spawn("sh", "-c", besom("best --command").out).wait().out
    assert value in besom("trials --csv").out


def test_wide_letters_keep_to_their_columns(besom):
    def width(text):
        wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in text)
        return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))

    flags = f"--search grid -p 学習率={'学' * 30},e\u0301,🙂"
    terminal = Terminal(besom, flags, sh(f"{hold('go')}; echo loss=1"), columns=41)
    terminal.await_text("trial 1 running")
    besom.touch("go")
    running = re.findall(r"^  trial \d running.*", terminal.wait(), re.M)
    assert max(map(width, running)) <= 40
    title, *rows = besom("trials").out.splitlines()
    starts = {width(re.sub(r"1 +\S+$", "", row)) for row in rows}
    assert starts == {width(title.partition("reports")[0])}


@pytest.mark.heavy
def test_on_a_real_screen_one_frame_shows_and_the_summary_replaces_it(besom):
    require(shutil.which("tmux"), "tmux is not installed")
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket"]

    def screen():
        return besom.spawn(*tmux, "capture-pane", "-p", "-S", "-").wait().out

    run = [os.environ["BESOM"], "run", "--minimize=loss", "-j1", *FLAGS.split(), "--", *FIFTH_WAITS]
    pane = [*sh(f'"$@"; echo status $?; {hold("close")}'), *run]
    besom.spawn(*tmux, "new-session", "-d", "-x", "60", "-y", "30", *pane).wait()
    live = wait_until(lambda: "silent for" in (shown := screen()) and shown, "the live view")
    assert live.count("/6 trials") == 1
    assert "●" in live, "there is no chart"
    besom.touch("go")
    final = wait_until(lambda: "status 0" in (shown := screen()) and shown, "the summary")
    besom.touch("close")
    assert "/6 trials" not in final
    assert "best: loss=0.1 in trial 1" in final


def test_status_shows_how_long_a_trial_has_been_silent(besom):
    tuner = besom.start_run(FLAGS, FIFTH_WAITS)
    besom.await_trials(done=4, running=1)
    wait_until(lambda: re.search("trial 5 .*silent for", besom("status").out), "the silence")
    besom.touch("go")
    tuner.wait()


def test_a_run_goes_on_while_nobody_reads_its_output(besom):
    flags = f"--trials 100 --search random -p x=1..999 -p long={'a' * 2000},{'b' * 2000}"
    tuner = besom.start_run(flags, sh("echo loss=1"), stderr=subprocess.PIPE)
    besom.await_trials(done=100)
    assert len(tuner.popen.stderr.read()) > 65536, "the pipe never filled"
    tuner.wait()
