"""SageMaker's script mode on this machine, beside what its real training toolkit would give."""

import json

import pytest
from conventions import trial_folder, with_packages
from gpus import Gpus
from support import sh

SCRIPT = """
    import argparse, os, pathlib
    parser = argparse.ArgumentParser()
    parser.add_argument("--scale", type=float)
    parser.add_argument("--model-dir", default=os.environ["SM_MODEL_DIR"])
    parser.add_argument("--train", default=os.environ["SM_CHANNEL_TRAIN"])
    args = parser.parse_args()
    os.chdir("/")
    pathlib.Path(args.model_dir, "weights").write_text(str(args.scale))
    pathlib.Path(os.environ["SM_OUTPUT_DATA_DIR"], "gpus").write_text(os.environ["SM_NUM_GPUS"])
    print(f"loss={args.scale * int(pathlib.Path(args.train, 'value').read_text())}")
"""
COMPARE = """
    import json, os, sys
    from sagemaker_training import environment
    ours = {name: value for name, value in os.environ.items() if name.startswith("SM_")}
    theirs = environment.Environment().to_env_vars()
    json.dump([ours, theirs, sys.argv[1:]], open("both.json", "w"))
    print("loss=1")
"""


@pytest.fixture
def besom(besom):
    (besom.folder / "data").mkdir()
    besom.write("data/value", "3")
    besom.write("train.py", SCRIPT)
    return besom


def test_a_script_is_recognised_and_has_folders_of_its_own(besom):
    besom.run("--name e --channel train=data -p scale=-1e-5,2 -j 2", ["python3", "train.py"])
    for trial in besom.trials():
        scale, folder = trial["params"]["scale"], trial_folder(besom, trial["id"])
        assert trial["value"] == scale * 3
        assert float((folder / "model/weights").read_text()) == scale
        assert (folder / "output/data/gpus").read_text() == "0"
    assert besom.spawn("sh", "-c", besom("best --command").out).wait().out.startswith("loss=-3")


def test_a_trial_counts_only_its_own_gpus(besom):
    Gpus(besom, 3)
    besom.run("--pass sagemaker --gpus 2", sh("echo loss=$SM_NUM_GPUS"))
    assert besom.trials()[0]["value"] == 2
    assert besom.spawn("sh", "-c", besom("best --command").out).wait().out == "loss=2\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--channel train=nope", "there is no folder 'nope'"),
        ("--channel train=s3://bucket/data", "S3 goes in the back end's `inputs`"),
        ("--channel data", "expected NAME=FOLDER"),
        ("--channel train=data --pass flags", "add 'pass: sagemaker'"),
        ("--pass sagemaker --reuse", "with reuse"),
        ("--pass sagemaker --backend sagemaker", "add 'script_mode: true'"),
        ("--channel train=data --backend sagemaker -o script_mode=true", "give 'train' an S3"),
    ],
)
def test_mistakes(besom, flags, message):
    assert message in besom.run(flags, ["python3", "train.py"], status=2).err


def decoded(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


@pytest.mark.heavy
def test_arguments_and_variables_are_the_toolkits(besom):
    parameters = {"amp": True, "batch-size": 8, "e": 0.5, "none": None, "text": "a b", "z": "7"}
    besom.write("e.yaml", json.dumps({"parameters": parameters, "channels": {"train": "data"}}))
    besom.write("compare.py", COMPARE)
    offline = with_packages(besom).but(AWS_EC2_METADATA_DISABLED="true")
    offline.run("e.yaml --pass sagemaker", ["python", "compare.py"])
    *both, arguments = json.loads(besom.lines("both.json")[0])
    ours, theirs = ({name: decoded(text) for name, text in each.items()} for each in both)
    assert ours.keys() == theirs.keys()
    assert arguments == theirs["SM_USER_ARGS"]
    assert theirs["SM_HPS"] == parameters

    # The toolkit counts the whole machine, and finds code and data only where SageMaker puts them.
    own = {"num_cpus", "num_gpus", "module_dir", "module_name", "user_entry_point"}
    own |= {"channel_train", "channel_input_dirs", "training_env"}
    ours |= ours["SM_TRAINING_ENV"]
    theirs |= theirs["SM_TRAINING_ENV"]
    different = {name for name in ours if ours[name] != theirs[name]}
    assert {name.lower().removeprefix("sm_") for name in different} <= own
