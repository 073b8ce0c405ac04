"""Runs the manual's blocks, as they stand when the tests start.

Those for Slurm, Kubernetes and Ray are run by test_contract.py, which has those engines up.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from engines import ec2_region, machines
from engines.machine import Hardware
from gpus import Gpus
from manual import SOURCE, blocks, reader
from namespaces import require_namespaces
from standin_docker import Docker
from support import column, sh
from test_library import with_library
from test_manual import dev_commands

pytestmark = pytest.mark.heavy

LOOPBACK_ONLY = ["unshare", "-Urn", *sh('PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"')]

# The names that the blocks of Python leave to their reader.
PRELUDE = """\
val_loss, state = 0.5, {}
def load_data(): return []
def train(*data, **params): return 0.5
def objective(trial): return trial.suggest_float("x", 0, 1)
"""


# Only ./dev bench installs what the searchers are measured on, and no argument depends on that.
PARSE_ONLY = """\
import importlib, json, sys, unittest.mock
sys.modules.update(dict.fromkeys(["cocoex", "onnxruntime"], unittest.mock.MagicMock()))
for words in json.loads(sys.argv[1]):
    part = {"search": ".search", "rules": ".search.stopping"}.get("".join(words[:1]), "")
    sys.argv = ["bench", *words[bool(part) :]]
    importlib.import_module(f"bench{part}.__main__").parse_arguments()
"""


def each(found):
    assert found  # or pytest would skip the test
    return pytest.mark.parametrize("block", found, ids=str)


@pytest.fixture
def offline(besom):
    require_namespaces()
    return reader.settle(besom).but(under=LOOPBACK_ONLY)


def write_events(besom):
    from tensorboardX import SummaryWriter

    with SummaryWriter(besom.root / "board") as writer:
        for tag in ("val/loss", "epoch_loss"):
            writer.add_scalar(tag, 0.5, 1)
    next((besom.root / "board").iterdir()).rename(besom.folder / "events")


@each([block for block in blocks("sh", None) if reader.typed(block)])
def test_commands(offline, block):
    if "--tensorboard" in block.text:
        write_events(offline)
    if not re.search(r"besom (run|plan)", block.text):  # it is about an earlier run
        offline("run digits.yaml --trials 8")
    reader.type_in(offline, block)


@each(blocks("sh", "docker"))
def test_commands_with_containers(besom, block):
    docker = Docker(besom)
    reader.type_in(reader.settle(besom), block)
    assert docker.calls("create") and not docker.containers()


@each(blocks("sh", "ec2"))
@machines.on("ec2")
@pytest.mark.xdist_group("cluster")
def test_commands_on_a_cluster(besom, fleet, block):
    besom.write("aws.yaml", fleet.cluster_file({"cpu": fleet.node_type()}, max_workers=0))
    reader.type_in(fleet.attach(reader.settle(besom)), block)
    assert fleet.launches and not fleet.machines()


def test_no_commands_need_what_no_test_has():
    assert blocks("sh", "sagemaker") == []


def write_experiment(besom, text):
    """A block shows the keys that it is about, so those that every experiment needs are added."""
    given = yaml.safe_load(text)
    given = {*given, "minimize"} if "maximize" in given else given
    rest = [f"{key}: {value}\n" for key, value in reader.EXPERIMENT.items() if key not in given]
    besom.write("e.yaml", text + "".join(rest))


@each(blocks("yaml", None))
def test_experiment_files(besom, block):
    Gpus(besom, 4)
    besom = reader.settle(besom)
    write_experiment(besom, block.text)
    plan = besom.but(under=LOOPBACK_ONLY)("plan --json e.yaml", status=None)
    assert plan.popen.returncode in (0, 3), plan.err  # this machine may be too small
    assert plan.json["samples"]


@each(blocks("yaml", "sagemaker"))
def test_experiment_files_for_sagemaker(besom, cloud, block):
    cloud.s3.put(f"{cloud.s3.uri}/data/value", b"val_loss=3")
    write_experiment(besom, block.text.replace("s3://my-bucket", cloud.s3.uri))
    besom.write("train.py", "print(open('/opt/ml/input/data/train/value').read())")
    with cloud.serving(besom) as served:
        assert served("plan --json e.yaml").json["cost_max"] == 200
        served("run e.yaml --trials 2")
    assert column(besom.trials(), "value") == [3, 3]


@each(blocks("yaml", "ec2"))
def test_cluster_files(besom, block, tmp_path_factory, monkeypatch):
    monkeypatch.setitem(ec2_region.TYPES, "g5.12xlarge", Hardware(48, 4, 192 << 30))
    monkeypatch.setitem(ec2_region.PRICES, "g5.12xlarge", 5.67)
    besom.write("aws.yaml", block.text)
    with machines.running("ec2", tmp_path_factory.mktemp("cloud")) as cloud:
        plan = cloud.attach(reader.settle(besom))("plan digits.yaml --gpus 1 --cluster aws.yaml")
    assert "gpu" in plan.out and not cloud.launches


def test_no_files_need_what_no_test_has():
    assert blocks("yaml", "slurm", "kubernetes", "ray", "docker") == []


@each(blocks("python"))
def test_python(offline, block):
    offline.write("block.py", PRELUDE + block.text)
    if re.search(r"BESOM_|besom\.report", block.text):  # it is a training script
        reuse = "--reuse" if re.search(r"TRIALS_FD|besom\.trials", block.text) else ""
        offline(f"run {reuse} --minimize val_loss -p lr=0.1,0.2 -- python block.py")
    else:
        python = with_library(offline) if "besom.tune" not in block.text else offline
        reader.finish(python.but(BESOM=os.environ["BESOM"]).spawn(sys.executable, "block.py"))
    reader.assert_all_trials_ran(offline)


@each(blocks("json"))
def test_json_has_the_keys_that_besom_writes(besom, block):
    shown = json.loads(block.text)
    if "Statement" in shown:  # the stand-ins hold every request to it
        assert block.page.name in ("ec2.md", "sagemaker.md")
        return
    worker = 'read -r line <&"$BESOM_TRIALS_FD"; echo "$line" >line; echo loss=1'
    besom.run("--reuse", ["bash", "-c", worker])
    assert list(shown) in (list(besom.trials()[0]), list(json.loads(besom.lines("line")[0])))


@each(blocks("c"))
def test_c_compiles(block):
    build = Path(os.environ["BESOM"]).parent
    units = json.loads((build / "compile_commands.json").read_text())
    line = next(unit["command"] for unit in units if unit["file"].endswith("backends/backend.c"))
    flags = [word for word in shlex.split(line) if re.match(r"-(I|D|W|std|isystem)", word)]
    compiler = ["cc", *flags, "-fsyntax-only", "-xc", "-"]
    subprocess.run(compiler, input=block.text, text=True, cwd=build, check=True)


def test_the_benchmarks_take_their_arguments():
    lines = [shlex.split(line) for line in dev_commands() if "./dev bench" in line]
    calls = [words[words.index("bench") + 1 :] for words in lines]
    assert len(calls) > 10
    subprocess.run([sys.executable, "-c", PARSE_ONLY, json.dumps(calls)], cwd=SOURCE, check=True)
