"""Completion, as besom works it out and as real shells use it, and the manual page."""

import fcntl
import os
import re
import shutil
import subprocess
import termios
from pathlib import Path

import pytest
from support import require, sh, wait_until

# What is typed before Tab, and the words that the line then has.
CASES = {
    "imp": ["importance"],
    "run --maxi": ["run", "--maximize"],
    "run --search cm": ["run", "--search", "cmaes"],
    "run -p lr=log:1..9 --backend=slu": ["run", "-p", "lr=log:1..9", "--backend=slurm"],
    "best di": ["best", "digits"],
    "best my": ["best", "my $(run):1"],
    "run swe": ["run", "sweep.yaml"],
    "run --cluster=swe": ["run", "--cluster=sweep.yaml"],
    "run -- python tra": ["run", "--", "python", "train.py"],
}
# Each shell, and a line that has it load the script as the docs say.
SHELLS = {
    "bash": ("bash --norc", "source <(besom completion bash)"),
    "zsh": ("zsh -f", "autoload compinit; compinit -u; source <(besom completion zsh)"),
    "zsh-fpath": (
        "zsh -f",
        "besom completion zsh >~/_besom; fpath=(~ $fpath); autoload compinit; compinit -u",
    ),
    "fish": ("fish --no-config", "besom completion fish | source"),
}


def offered(besom, *words):
    kind, *lines = besom("--complete", *words).out.splitlines()
    return [line.partition("\t")[0] for line in lines] if kind == "words" else kind


def commands_of(besom):
    return re.findall(r"^  ([a-z]+)  ", besom("--help").out, re.M)


def flags_of(besom, command):
    return re.findall(r"^  ... (--[a-z-]+)", besom(f"help {command}").out, re.M)


def test_commands_and_flags_are_those_of_the_help(besom):
    assert offered(besom, "") == offered(besom, "help", "") == commands_of(besom)
    for command in ("run", "resume", "ui"):
        assert offered(besom, command, "-") == flags_of(besom, command)


def test_the_many_flags_of_run_stand_in_groups(besom):
    groups = re.findall(r"^(\w.*):\n((?:  ... --.*\n)+)", besom("run --help").out, re.M)
    assert max(flags.count("\n") for _, flags in groups) <= 12
    assert "--trials" in dict(groups)["When to end"]
    assert [heading for heading, _ in groups if f".I {heading}\n" not in besom("manual").out] == []


def test_values_and_arguments(besom):
    assert offered(besom, "best", "") == []
    besom.run("--name digits", sh("echo loss=1"))
    expected = {
        "run --stopping a": ["auto", "asha"],
        "run --trials ": [],
        "run --code ": "folders",
        "run -j 4 ": "files",
        "run x.yaml ": [],
        "trials --state p": ["paused", "pruned"],
        "trials --top 3 ": ["digits"],
        "trials digits ": [],
        "report -o ": "files",
        "cluster s": ["status", "scale"],
        "cluster up ": "files",
        "gpu ": ["drain", "add", "digits"],
        "gpu add ": ["digits"],
        "nothing ": [],
    }
    assert {line: offered(besom, *line.split(" ")) for line in expected} == expected


def test_an_unknown_shell_is_a_mistake(besom):
    assert "bash|zsh|fish" in besom("completion csh", status=2).err


@pytest.mark.heavy
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_a_line(besom, shell):
    command, loading = SHELLS[shell]
    require(shutil.which(command.split()[0]), f"{shell} must be installed")
    for name in ("digits", "my $(run):1"):
        besom(f"run --minimize loss --name '{name}' --", *sh("echo loss=1"))
    besom.touch("sweep.yaml")
    besom.touch("train.py")
    # Stands in for besom, and notes the words of each line that is entered.
    (program := besom.root / "besom").write_text(
        f'#!/bin/sh\ncase $1 in --complete | completion) exec {os.environ["BESOM"]} "$@"; esac\n'
        f"(IFS='|'; echo \"$*\") >>{besom.folder}/entered\n"
    )
    program.chmod(0o755)
    outer, inner = os.openpty()
    user = besom.but(PATH=f"{besom.root}:{besom.env['PATH']}", TERM="dumb")
    session = user.spawn(
        *command.split(),
        **dict.fromkeys(["stdin", "stdout", "stderr"], inner),
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    reader = besom.spawn("cat", stdin=outer)  # or the shell would block on its echo
    os.close(inner)

    def enter(line):
        """Once the shell's editor has the terminal, which would else take the Tab itself."""
        wait_until(lambda: not termios.tcgetattr(outer)[3] & termios.ICANON, "a prompt")
        count = len(besom.lines("entered"))
        os.write(outer, f"{line}\n".encode())
        return besom.await_lines("entered", count + 1)[-1].split("|")

    try:
        enter(f"{loading}; besom loaded")
        assert {typed: enter(f"besom {typed}\t") for typed in CASES} == CASES, reader.out
    finally:
        session.kill(group=True)
        reader.kill()
        os.close(outer)


@pytest.mark.heavy
def test_the_manual_has_every_command_and_flag(besom):
    require(shutil.which("mandb"), "man-db must be installed")
    page = Path(besom.folder, "besom.1")
    page.write_text(besom("manual").out)
    env = besom.env | {"MANWIDTH": "100"}
    shown = subprocess.run(
        ["man", "--warnings", "-l", page], env=env, capture_output=True, text=True
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    for command in commands_of(besom):
        assert f"\n   besom {command}" in shown.stdout
        assert not [flag for flag in flags_of(besom, command) if flag not in shown.stdout]
    assert "a rule such as '1 + workers'" in shown.stdout
