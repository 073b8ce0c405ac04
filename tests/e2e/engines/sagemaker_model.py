"""Checks messages against botocore's API models, including what botocore's validator skips."""

import functools
import json

import botocore.session
import regex  # the models' patterns use \p{L} and the like

# By the prefix of X-Amz-Target: botocore's name, and the name in signatures and permissions.
SERVICES = {
    "SageMaker": ("sagemaker", "sagemaker"),
    "Logs_20140328": ("logs", "logs"),
    "ServiceQuotasV20190624": ("service-quotas", "servicequotas"),
    "AWSPriceListService": ("pricing", "pricing"),
}
TYPES = {
    "structure": [dict],
    "map": [dict],
    "list": [list],
    "string": [str],
    "boolean": [bool],
    "integer": [int],
    "long": [int],
    "float": [int, float],
    "double": [int, float],
    "timestamp": [int, float],
}


class Refusal(Exception):
    """A service's no, which a correct client can meet."""

    def __init__(self, code, message, status=400):
        super().__init__(message)
        self.code, self.message, self.status = code, message, status


class Invalid(Refusal):
    """A request that no correct client sends. It fails the test."""

    def __init__(self, message, code="ValidationException", status=400):
        super().__init__(code, message, status)


def demand(is_met, rule):
    if not is_met:
        raise Invalid(rule)


@functools.cache
def service_model(name):
    return botocore.session.get_session().get_service_model(name)


def breaches(value, shape, place):
    """Yields each way in which `value` does not fit `shape`."""
    if type(value) not in TYPES[shape.type_name]:
        yield f"{place} must be a {shape.type_name}, not {value!r}"
        return
    rules = shape.metadata
    size = len(value) if isinstance(value, str | list | dict) else value
    if not rules.get("min", size) <= size <= rules.get("max", size):
        yield f"{place} measures {size}, outside {rules.get('min', '')}..{rules.get('max', '')}"
    elif "enum" in rules and value not in rules["enum"]:
        yield f"{place} cannot be {value!r}"
    elif "pattern" in rules and not regex.fullmatch(rules["pattern"], value):
        yield f"{place} is {value!r}, which does not match {rules['pattern']}"

    if shape.type_name == "structure":
        yield from (f"{place} lacks {key}" for key in shape.required_members if key not in value)
        for key, member in value.items():
            if key in shape.members:
                yield from breaches(member, shape.members[key], f"{place}.{key}")
            else:
                yield f"{place} can have no {key}"
    elif shape.type_name == "map":
        for key, member in value.items():
            yield from breaches(key, shape.key, f"a key of {place}")
            yield from breaches(member, shape.value, f"{place}.{key}")
    elif shape.type_name == "list":
        for index, member in enumerate(value):
            yield from breaches(member, shape.member, f"{place}[{index}]")


def read_request(service, operation, body):
    try:
        request = json.loads(body)
    except ValueError as error:
        raise Invalid(f"the body is not JSON: {error}", "SerializationException") from None
    shape = service_model(service).operation_model(operation).input_shape
    found = list(breaches(request, shape, operation))
    demand(not found, "; ".join(found))
    return request


def check_reply(service, operation, reply):
    """Holds the stand-in to the model too."""
    if shape := service_model(service).operation_model(operation).output_shape:
        found = list(breaches(reply, shape, f"the reply to {operation}"))
        assert not found, found


def check_training_job(request):
    """The rules that the model and the developer guide state only in words."""
    for key in ("AlgorithmSpecification", "ResourceConfig", "StoppingCondition"):
        demand(key in request, f"a job on instances needs {key}")
    algorithm, resources = request["AlgorithmSpecification"], request["ResourceConfig"]
    demand(
        bool(algorithm.get("TrainingImage")) != ("AlgorithmName" in algorithm),
        "give either TrainingImage or AlgorithmName",
    )
    demand("InstanceType" in resources, "ResourceConfig needs InstanceType")
    demand(resources.get("InstanceCount", 0) >= 1, "InstanceCount must be at least 1")
    demand(resources.get("VolumeSizeInGB", 0) >= 1, "VolumeSizeInGB must be at least 1")

    run_s = request["StoppingCondition"].get("MaxRuntimeInSeconds", 86400)
    wait_s = request["StoppingCondition"].get("MaxWaitTimeInSeconds")
    keep_s = resources.get("KeepAlivePeriodInSeconds", 0)
    demand(run_s <= 28 * 86400, "MaxRuntimeInSeconds can be 28 days at most")
    demand(keep_s <= 3600, "KeepAlivePeriodInSeconds can be 3600 at most")
    if request.get("EnableManagedSpotTraining"):
        demand((wait_s or 0) >= run_s, "spot needs MaxWaitTimeInSeconds >= MaxRuntimeInSeconds")
        demand(not keep_s, "spot jobs cannot keep a warm pool")
    else:
        demand(wait_s is None, "MaxWaitTimeInSeconds is only for spot jobs")

    channels = [channel["ChannelName"] for channel in request.get("InputDataConfig", [])]
    keys = [tag["Key"] for tag in request.get("Tags", [])]
    demand(len(set(channels)) == len(channels), "channels must have different names")
    demand(len(set(keys)) == len(keys), "tags must have different keys")
    demand(not any(key.lower().startswith("aws:") for key in keys), "aws: tags are reserved")


def page(items, token, size):
    """One page, and the token of the next, if there is one."""
    demand(token is None or regex.fullmatch(r"page\d+", token), f"{token!r} is no token of ours")
    first = int(token[4:]) if token else 0
    end = first + size
    return items[first:end], (f"page{end}" if end < len(items) else None)


def present(**members):
    return {key: value for key, value in members.items() if value is not None}
