"""What the manual names is there: pages, headings, files, commands and flags.

test_manual_blocks.py runs its blocks.
"""

import functools
import json
import os
import re
import shlex
import subprocess

import pytest
from manual import BLOCKS, PAGES, SOURCE, blocks, prose, reader

# Those of the made-up training scripts, and of Hydra.
OTHERS_FLAGS = {"--k", "--lr", "--amp", "--opt", "--depth", "--loss", "--out", "--config-name"}
LANGUAGES = {"sh", "python", "yaml", "json", "c"}


@functools.cache
def help_of(command=""):
    return subprocess.check_output([os.environ["BESOM"], "help", *command.split()], text=True)


def commands():
    return re.findall(r"^  ([a-z]+)  ", help_of(), re.M)


def spellings(command):
    """Of each flag: the short one, which may be empty, and the long."""
    return re.findall(r"^  (?:(-\w),|   ) (--[a-z-]+)", help_of(command), re.M)


def flags_of(command):
    return {flag for names in spellings(command) for flag in names if flag}


def spans():
    """Each piece of code within a sentence or a table, with its page."""
    for page in PAGES:
        for _, code in re.findall(r"(`+)(.+?)\1(?!`)", prose(page), re.S):
            yield page.name, " ".join(code.replace("\\|", "|").split())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    found = re.findall(r"\]\(([^)#]*)(?:#([^)]*))?\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [
        ((page.parent / (path or page.name)).resolve(), at) for path, at in found if ":" not in path
    ]


def text_of(*folders):
    paths = [path for folder in folders for path in (SOURCE / folder).rglob("*.*")]
    kinds = {".c", ".h", ".py", ".js", ".sh", ".yaml", ".build"}
    return "\n".join(path.read_text(errors="replace") for path in paths if path.suffix in kinds)


def test_links_lead_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}


def test_pages_that_the_code_names_exist():
    named = set(re.findall(r"docs/[\w-]+\.md", text_of("src", "python", "tests", "bench")))
    assert [name for name in named if not (SOURCE / name).exists()] == []


def test_files_that_the_manual_names_exist():
    form = r"(src|tests|bench|bundle|examples|python|rules)/[\w./*-]*"
    named = [(page, code) for page, code in spans() if re.fullmatch(form, code)]
    assert len(named) > 10
    assert [(page, path) for page, path in named if not any(SOURCE.glob(path.rstrip("/")))] == []


def test_commands_in_sentences_and_in_the_help_have_the_flags_that_they_are_given():
    examples = [("help", line) for name in commands() for line in help_of(name).splitlines()]
    wrong = []
    for where, text in [*spans(), *examples]:
        call = re.match(r"(?:\s*besom )([a-z]+)(.*?)( -- | \| |   |$)", text)
        call = call or re.match(rf"({'|'.join(commands())})( -.*?)( -- |$)", text)
        if not call or call[1] == "help":
            continue
        flags = set(re.findall(r"(?<!\S)--?[a-z][a-z-]*", call[2]))
        if call[1] not in commands() or not flags <= flags_of(call[1]):
            wrong.append((where, text))
    assert wrong == []


def test_the_help_of_each_command_has_examples_and_one_column_of_texts():
    for name in commands():
        assert f"besom {name}" in help_of(name).partition("Examples:")[2]
        starts = re.findall(r"^  ... --\S+(?: \S+)?  +", help_of(name), re.M)
        assert len(set(map(len, starts))) == 1, name


def test_the_help_names_every_keyword_of_a_flag(besom):
    for flag in ("--search", "--stopping", "--backend"):
        words = besom(f"--complete run {flag}", "").out.split()[1:]
        (line,) = re.findall(f"{flag} .*", help_of("run"))
        assert words and set(words) <= set(re.findall(r"\w+", line))


def test_the_help_of_set_names_every_key(besom):
    keys = besom("set nothing=1", status=2).err.partition("use one of: ")[2]
    assert keys and set(re.findall(r"\w+", keys)) <= set(re.findall(r"\w+", help_of("set")))


def test_a_flag_by_itself_is_ours_or_one_that_we_give_to_another_program():
    known = OTHERS_FLAGS.union(*map(flags_of, commands()))
    known |= set(re.findall(r"--[a-z_-]+", text_of("src", "bench", "tests/e2e/engines")))
    known |= {
        f"--{name}"
        for name in re.findall(r'"([a-z-]+)"', (SOURCE / "src/spec/sbatch.c").read_text())
    }
    flags = [(page, re.match(r"--[a-z][a-z_-]*", code)) for page, code in spans()]
    assert [(page, flag[0]) for page, flag in flags if flag and flag[0] not in known] == []


def test_every_command_and_flag_is_in_the_manual():
    table = prose(SOURCE / "docs/commands.md")
    assert [name for name in commands() if not re.search(f"`{name}[ `]", table)] == []
    shown = set(re.findall(r"--?[a-z][a-z-]*", " ".join(code for _, code in spans())))
    for command in commands():
        assert [names for names in spellings(command) if shown.isdisjoint(names)] == [], command


def test_every_key_and_option_is_in_the_manual():
    def keys_in(schema):
        if isinstance(schema, dict):
            yield from schema.get("properties", ())
            schema = list(schema.values())
        for part in schema if isinstance(schema, list) else ():
            yield from keys_in(part)

    schema = json.loads((SOURCE / "docs/experiment.schema.json").read_text())
    code = " ".join([*(code for _, code in spans()), *(block.text for block in blocks("yaml"))])
    assert set(keys_in(schema)) - set(re.findall(r"\w+", code)) == set()


def test_the_table_of_folders_is_what_the_build_allows():
    first_table = prose(SOURCE / "docs/architecture.md").partition("\n## ")[0]
    table = dict(re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", first_table, re.M))
    assert set(table) == {path.parent.name for path in SOURCE.glob("src/*/meson.build")}
    for folder in set(table) - {"cli"}:  # which is the program, and no library
        text = (SOURCE / "src" / folder / "meson.build").read_text()
        named = re.search(r"_uses = \[([^]]*)|dependencies: (\w+)", text)
        built = set(re.findall(r"\w+", named[1] or named[2])) & set(table)
        assert set(re.findall(r"\w+", table[folder])) - {"base"} == built - {"base"}, folder


def test_every_block_is_of_a_kind_that_is_run_or_else_holds_no_command():
    assert sum(page.read_text().count("```") for page in PAGES) == 2 * len(BLOCKS)
    for block in BLOCKS:
        is_picture = not block.language and not re.search(r"^(\$ |\./|besom )", block.text, re.M)
        assert block.language in LANGUAGES or is_picture, str(block)


def dev_commands():
    """And others that the reader does not type: those of blocks, and ./dev's within sentences."""
    found = [c for block in blocks("sh") for c in block.commands if c not in reader.typed(block)]
    return sorted(
        {*found, *(code for _, code in spans() if re.match(r"(\w+=\S+ )*\./dev \w", code))}
    )


@pytest.mark.parametrize("command", dev_commands())
def test_a_command_that_is_not_typed_is_run_elsewhere_or_would_be_accepted(command):
    dev = (SOURCE / "dev").read_text()
    words = shlex.split(command)
    while "=" in words[0]:
        assert words.pop(0).partition("=")[0] in dev + text_of("tests", "bench")
    if place := reader.run_elsewhere(command):
        assert place[1] in (SOURCE / place[0]).read_text()
    elif words[0] == "sudo":
        table = re.search(r"\[build\]='(.*?)'", dev, re.S)[1]
        by_pip = {"meson", "ninja-build"}
        assert set(words[4:]) == set(re.findall(r"^ +(\S+)", table, re.M)) - by_pip | {"git"}
    elif words[0] == "./dev":
        assert f"\ndev_{words[1]}() " in dev
        assert words[1] != "test" or not words[2:] or re.match("all$|kubelet$|-|tests/", words[2])
    elif words[0] != "meson":
        assert os.path.basename(words[0]).removeprefix("test-") in text_of("tests")
