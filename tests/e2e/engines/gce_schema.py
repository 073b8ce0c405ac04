"""Holds requests and replies to Google's discovery document for Compute Engine."""

import functools
import importlib.util
import json
import re
from pathlib import Path

from support import require

KINDS = {"string": str, "boolean": bool, "integer": int, "number": (int, float), "array": list}


class Invalid(Exception):
    pass


@functools.cache
def document():
    package = importlib.util.find_spec("googleapiclient")
    require(package, "google-api-python-client is not installed; ./dev test all does that")
    path = Path(package.origin).with_name("discovery_cache") / "documents/compute.v1.json"
    return json.loads(path.read_text())


@functools.cache
def routes():
    return [
        (re.sub(r"{\+?(\w+)}", r"(?P<\1>[^/]+)", method["path"]), method)
        for resource in document()["resources"].values()
        for method in resource.get("methods", {}).values()
    ]


def check(value, schema, where, is_request):
    if "$ref" in schema:
        schema = document()["schemas"][schema["$ref"]] | {"readOnly": schema.get("readOnly")}
    if is_request and schema.get("readOnly"):
        raise Invalid(f"{where} is output only")
    if not isinstance(value, KINDS.get(schema["type"], dict)):
        raise Invalid(f"{where} must be of type {schema['type']}, not {value!r}")
    if value not in schema.get("enum", [value]):
        raise Invalid(f"{where} cannot be {value!r}")
    pattern = r"-?\d+" if "int64" in schema.get("format", "") else schema.get("pattern")
    if pattern and isinstance(value, str) and not re.fullmatch(pattern, value):
        raise Invalid(f"{where} must match {pattern}, not {value!r}")
    if isinstance(value, list):
        for item in value:
            check(item, {"pattern": pattern} | schema["items"], f"{where}[]", is_request)
    for key in value if isinstance(value, dict) else ():
        inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        if not inner:
            raise Invalid(f"{where} has no field {key}")
        check(value[key], inner, f"{where}.{key}", is_request)


def read_request(verb, path, query, body):
    """Returns the method's description, and its parameters from the path and the query."""
    for pattern, method in routes():
        is_alike = (method["httpMethod"], method["path"].count("/")) == (verb, path.count("/"))
        if is_alike and (match := re.fullmatch(pattern, path)):
            break
    else:
        raise Invalid(f"there is no method {verb} {path}")
    parameters = match.groupdict() | query
    for name, text in parameters.items():
        schema = method["parameters"].get(name)
        if not schema:
            raise Invalid(f"{method['id']} has no parameter {name}")
        check(text if schema["type"] == "string" else json.loads(text), schema, name, True)
    if ("request" in method) != (body is not None):
        raise Invalid(f"{method['id']} takes {'a' if body is None else 'no'} body")
    if body is not None:
        check(body, method["request"], "resource", True)
    return method, parameters
