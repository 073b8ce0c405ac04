"""`besom schema`, beside what besom itself takes and refuses."""

import json
import re

import jsonschema
import pytest
import yaml
from manual import SOURCE, blocks

PUBLISHED = SOURCE / "docs/experiment.schema.json"
SCHEMA = json.loads(PUBLISHED.read_text())
SOUND = {"command": "true", "minimize": "loss", "parameters": {"x": "1..9"}}


def complaints(document):
    return [error.message for error in jsonschema.Draft7Validator(SCHEMA).iter_errors(document)]


def is_experiment(block):
    """The docs also show cluster files, sweeps for W&B, and scripts' own configuration."""
    keys = set(block) if isinstance(block, dict) else set()
    return "method" not in keys and len(keys & set(SCHEMA["properties"])) > len(keys) / 2


def test_the_published_schema_is_current(besom):
    is_current = besom("schema").out == PUBLISHED.read_text()
    assert is_current, "run: build/besom schema > docs/experiment.schema.json"


def test_it_is_a_schema_with_no_loose_ends():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    used = set(re.findall(r'"#/definitions/(\w+)"', PUBLISHED.read_text()))
    assert used == set(SCHEMA["definitions"])
    for name, key in SCHEMA["properties"].items():
        for leaf in key.get("properties", {name: key}).values():
            assert leaf.get("description"), name


def test_examples_and_shipped_rules_pass():
    paths = [*SOURCE.glob("examples/*/*.yaml"), *SOURCE.glob("rules/*/*.yaml")]
    files = {path: yaml.safe_load(path.read_text()) for path in paths}
    found = {path: complaints(file) for path, file in files.items() if is_experiment(file)}
    assert len(found) >= 17
    assert not {path: problems for path, problems in found.items() if problems}


def test_experiments_in_the_docs_pass():
    files = {str(block): yaml.safe_load(block.text) for block in blocks("yaml")}
    found = [(place, complaints(file)) for place, file in files.items() if is_experiment(file)]
    assert len(found) >= 15
    assert not [(page, problems) for page, problems in found if problems]


def write(besom, line):
    document = SOUND | yaml.safe_load(line)
    besom.write("x.yaml", json.dumps(document))
    return document


@pytest.mark.parametrize(
    "line",
    [
        "command: [sleep, 0]",
        "minimize: [loss, size]",
        "budget: {time: 1h 30m, target: 1e-3}",
        "parallel: max",
        "fail_fast: 'yes'",
        "grace: 0",
        "name: 2024",
        "parameters: {a: [1, null, true], b: on/off, c: {range: 1..4, default: 2, when: b}}",
        "resources: {cpus: {value: 1, why: it is so}, workers: {count: 0, cpus: 1}}",
        "{capacity: {seats: 2}, resources: {seats: 1}}",
        "constraints: x > 2",
        "backend: {type: local}",
        "{command: [cat, '{config}'], config: BASE.JSON}",
    ],
)
def test_both_take(besom, line):
    besom.write("BASE.JSON", '{"x": 1}')
    assert not complaints(write(besom, line))
    besom("plan x.yaml")


@pytest.mark.parametrize(
    "line",
    [
        "minimise: loss",
        "trials: 5",
        "budget: 5",
        "budget: {trials: 0}",
        "budget: {trials: 2.5}",
        "budget: {time: 2 weeks}",
        "budget: {target: low}",
        "search: bayes",
        "parallel: all",
        "reuse: maybe",
        "command: []",
        "parameters: [x]",
        "parameters: {x: []}",
        "parameters: {x: {values: [1, 2]}}",
        "parameters: {x: {min: 1, max: 2}}",
        "parameters: {x: {range: [1, 2]}}",
        "parameters: {x: {range: 1..4, value: 2}}",
        "parameters: {x: [[1, 2], [3]]}",
        "patterns: {loss: 'loss is'}",
        "resources: {gpu: 1}",
        "resources: {cpus: {why: no value}}",
        "env: [TOKEN=secret]",
        "backend: pbs",
        "backend: {type: slurm, namespace: ml}",
        "backend: {partition: gpu}",
        "backend: {type: ray, autoscaling: 3}",
    ],
)
def test_both_refuse(besom, line):
    assert complaints(write(besom, line))
    assert "x.yaml:1:" in besom("plan x.yaml", status=2).err
