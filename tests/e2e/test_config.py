"""Each trial's own configuration file."""

import json
import random
import shlex
import sys

import pytest
import yaml
from conventions import trial_folder, with_packages
from support import sh

AWKWARD = 'it\'s 100% \\n "é" $HOME'
IGNORE = sh(": {config}; echo loss=1")
BASE = """\
# é, and a comment
model: !Custom
  name: 'resnet'  # kept
  layers:
  - 64
  - {width: 128, act: relu}
  notes: |
    two
    lines

  dropout:
shared: &shared
  lr: &lr !!float 1
  decay: 1e-3
train:
  <<: *shared
  warm_lr: *lr
  own_lr: *lr
  sizes:
  - 1
  - 2
eval: *shared
a.b: no
extra: {}
"""


def copy_for(besom, parameters, base=BASE, name="base.yaml", status=0):
    (besom.folder / name).write_text(base)
    besom.write("e.yaml", json.dumps({"config": name, "parameters": parameters}))
    run = besom.run("e.yaml --name e", IGNORE, status=status)
    return run.err if status else (trial_folder(besom, 1) / name).read_text()


def test_only_what_the_parameters_name_is_changed(besom):
    parameters = {"model.name": "no", "model.layers.1.width": 7, "model.dropout": 1e-5, "a.b": True}
    expected = (
        BASE.replace("'resnet'", '"no"')
        .replace("128", "7")
        .replace("dropout:", "dropout: 1.0e-05")
        .replace("a.b: no", "a.b: true")
    )
    assert copy_for(besom, parameters) == expected


def test_anchors_merges_blocks_and_new_keys(besom):
    base = BASE.replace(" !Custom", "")
    parameters = {"shared.lr": 0.5, "train.own_lr": 3, "train.decay": 4, "train.sizes": None}
    parameters |= {"model.notes": "x", "+model.layers.1.new": 5, "+a2.b.c": 6, "+a2.d": 7}
    parameters |= {"+extra.one": 1, "+extra.two": 2, "+model.layers.0": 8}
    expected = yaml.safe_load(base.replace("!!float 1", "0.5"))
    expected["train"] |= {"own_lr": 3, "decay": 4, "sizes": None}
    expected["model"] |= {"notes": "x", "layers": [8, {"width": 128, "act": "relu", "new": 5}]}
    expected |= {"a2": {"b": {"c": 6}, "d": 7}, "extra": {"one": 1, "two": 2}}
    assert yaml.safe_load(copy_for(besom, parameters, base)) == expected


def test_json_stays_json(besom):
    base = {"face": "😀 \\ud83d \udcff", "opt": {"lr": 1, "betas": [0.9, 0.99]}, "none": {}}
    parameters = {"opt.betas.1": 1e-7, "+none.x": "y", "+opt.new": False}
    copy = copy_for(besom, parameters, "\ufeff" + json.dumps(base, indent="\t"), "base.json")
    changes = {"opt": {"lr": 1, "betas": [0.9, 1e-7], "new": False}, "none": {"x": "y"}}
    assert json.loads(copy) == base | changes


def test_an_inactive_parameter_and_one_with_its_own_style_leave_the_base_alone(besom):
    parameters = {"a": {"value": 5, "when": "b > 9"}, "b": {"value": 6, "pass": "flags"}, "c": 7}
    assert copy_for(besom, parameters, "a: 1\r\nb: 2\r\nc: 3\r\n") == "a: 1\nb: 2\nc: 7\n"
    assert besom("best --command").out.endswith(" --b=6\n")


@pytest.mark.parametrize(
    ("parameters", "base", "message"),
    [
        (
            {"model.dropot": 1},
            BASE,
            "base.yaml has no 'model.dropot'; did you mean 'model.dropout'?",
        ),
        ({"decay": 1}, BASE, "did you mean 'shared.decay'?"),
        ({"batch": 1}, BASE, "write '+batch' to add it"),
        ({"+model.layers.2": 1}, BASE, "'model.layers' is not a map"),
        ({"eval.lr": 1}, BASE, "'eval.lr' lies within an alias"),
        ({"+train": 1, "train.own_lr": 1}, BASE, "would both set 'train'"),
        ({"shared": 1}, BASE, "the parameters would break base.yaml"),
        ({"config": 1}, BASE, "no parameter can have that name"),
        ({}, "a: [1\nb: 2", "base.yaml:2:2: "),
        ({}, "", "expected keys and their values"),
        ({}, "a: 1\n---\nb: 2", "a second document"),
        ({}, "a: " + "x" * 70000, "larger than 60 kB"),
    ],
    ids=range(12),
)
def test_mistakes(besom, parameters, base, message):
    assert message in copy_for(besom, parameters, base, status=2)


def test_the_command_must_name_the_file_and_may_do_so_by_the_bases_path(besom):
    besom.write("base.yaml", "loss: 9\n")
    flags = "--config base.yaml -p loss=1,2"
    assert "put {config} where" in besom.run(flags, ["true"], status=2).err
    assert "with reuse" in besom.run(f"{flags} --reuse", ["cat", "base.yaml"], status=2).err
    assert "cannot read nope.yml" in besom.run("--config nope.yml", IGNORE, status=2).err
    besom.run(flags, ["cat", "./base.yaml"])
    assert sorted(trial["value"] for trial in besom.trials()) == [1, 2]


def test_a_resumed_run_uses_the_base_as_it_was(besom):
    besom.write("base.yaml", BASE)
    besom.run("--name e --config base.yaml -p shared.decay=1..9 --trials 1", IGNORE)
    (besom.folder / "base.yaml").unlink()
    besom("resume --trials 2")
    decay = besom.trials()[1]["params"]["shared.decay"]
    assert (trial_folder(besom, 2) / "base.yaml").read_text() == BASE.replace("1e-3", str(decay))


def test_the_best_line_makes_the_file_again(besom):
    flags = f"--name e -p opt.lr=1,2 -p {shlex.quote('opt.note=' + AWKWARD)}"
    besom.run(flags, sh("cp {config} seen; echo loss={opt.lr}"))
    (own,) = (path for path in besom.root.rglob("config.json") if '"lr": 1' in path.read_text())
    for _ in ("copied from the trial's folder", "written out"):
        (besom.folder / "seen").unlink()
        besom.spawn("sh", "-c", besom("best --command").out).wait()
        assert json.loads(besom.lines("seen")[0]) == {"opt": {"lr": 1, "note": AWKWARD}}
        own.unlink(missing_ok=True)


def random_values(seed):
    """Pairs of a value as it is typed in an experiment file, and what it means."""
    rng = random.Random(seed)
    texts = ["no", "on", "y", "~", "null", "", "010", "0x1f", "1_000", "1:30", "2001-02-03", "1e3"]
    texts += [".inf", "<<", "=", "- a", "*a", "&a", "!a", " a ", "a: b", "# a", "1e3\\", '"2e5']
    letters = "ae1.'\"\\#:,[]{}%@`|> \t\n\r\x1b\x7f\x85\xa0é\u2028\ufeff\uffff😀"
    texts += ["".join(rng.choices(letters, k=rng.randrange(9))) for _ in range(60)]
    floats = ["1e-5", "1E5", "-1e+22", "1.5e3", ".5", "5.", "+2.e-3", "-0.5", "1e300", "5e-324"]
    floats += [repr(rng.uniform(-9, 9) * 10 ** rng.randrange(-30, 30)) for _ in range(60)]
    floats += [f"{rng.randrange(1, 99)}e{rng.randrange(-30, 30)}" for _ in range(20)]
    integers = ["0", "+7", *(str(rng.randrange(-(10**18), 10**18)) for _ in range(20))]
    return [
        *(
            ('"' + "".join(f"\\U{ord(letter):08x}" for letter in text) + '"', text)
            for text in texts
        ),
        *((text, float(text)) for text in floats),
        *((text, int(text)) for text in integers),
        *{"True": True, "false": False, "null": None, "~": None, "off": "off"}.items(),
    ]


def run_with_values(besom, seed, name):
    """Returns the copy's path, and what it should hold."""
    values = random_values(seed)
    keys = [f"k{index}" for index in range(len(values))]
    dump = json.dumps if name.endswith("json") else yaml.safe_dump
    besom.write(name, dump({"all": dict.fromkeys([*keys[::2], "range"], 0)}))
    lines = [f"  +all.k{index}: {{value: {typed}}}\n" for index, (typed, _) in enumerate(values)]
    besom.write("e.yaml", "parameters:\n  all.range: log:1e-30..1e30\n" + "".join(lines))
    besom.run(f"e.yaml --name e --config {name} --trials 1 --seed {seed}", IGNORE)
    expected = {key: meant for key, (_, meant) in zip(keys, values, strict=True)}
    expected["range"] = besom.trials()[0]["params"]["all.range"]
    return trial_folder(besom, 1) / name, expected


def typed(values):
    return {key: repr(value) for key, value in values.items()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["base.yaml", "base.json"])
def test_values_keep_their_types(besom, name, seed):
    path, expected = run_with_values(besom, seed, name)
    for load in [yaml.safe_load, *([json.loads] if name.endswith("json") else [])]:
        assert typed(load(path.read_text())["all"]) == typed(expected)


@pytest.mark.heavy
def test_values_keep_their_types_in_ruamel_and_omegaconf(besom):
    path, expected = run_with_values(besom, 3, "base.yaml")
    script = """if True:
        import json, pathlib, sys, omegaconf, ruamel.yaml
        path = pathlib.Path(sys.argv[1])
        print(json.dumps(ruamel.yaml.YAML(typ="safe").load(path)))
        print(json.dumps(omegaconf.OmegaConf.to_container(omegaconf.OmegaConf.load(path))))"""
    loaded = with_packages(besom).spawn(sys.executable, "-c", script, path).wait().json_lines
    assert [typed(each["all"]) for each in loaded] == [typed(expected)] * 2


@pytest.mark.parametrize(
    ("source", "flags", "words", "arguments"),
    [
        ('os.environ.get("SM_MODEL_DIR", ".")', "-p k=1", [], ["--k=1"]),
        ('os.environ.get("SM_MODEL_DIR", ".")', "-p wd=null", [], []),
        ('os.environ.get("SM_MODEL_DIR", ".")', "-p lr=1", [], ["--lr", "1"]),
        ('os.environ["SM_MODEL_DIR"]', "-p k=1", [], ["-k", "1"]),
        ("@hydra.main()", "-p lr=1", ["lr={lr}", "-cn", "c"], ["lr=1", "-cn", "c"]),
    ],
)
def test_recognition_spares_a_command_that_it_would_break(besom, source, flags, words, arguments):
    besom.write("train.py", source)
    plan = besom(f"plan --json --minimize loss {flags} -- python3 train.py", *words).json
    assert plan["samples"][0]["command"][2:] == arguments


@pytest.mark.parametrize(("base", "folder"), [(0o600, 0o700), (0o640, 0o750), (0o644, 0o755)])
def test_the_copies_are_as_private_as_the_base(besom, base, folder):
    besom.write("BASE.YAML", "password: hush")
    (besom.folder / "BASE.YAML").chmod(base)
    besom.but(under=sh('umask 022; exec "$@"')).run("--name e --config BASE.YAML", IGNORE)
    assert (besom.folder / "besom-runs/e").stat().st_mode & 0o777 == folder


def test_a_base_that_is_not_yaml_gets_the_same_advice_as_an_experiment(besom):
    besom.write("base.yaml", "a:\n\tb: 1")
    assert "indent with spaces" in besom.run("--config base.yaml", IGNORE, status=2).err
