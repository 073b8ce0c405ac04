"""Reads the forms of EC2 and IAM, and writes their XML, by botocore's models."""

import datetime
import urllib.parse
from xml.sax.saxutils import escape

from engines.sagemaker_model import Invalid, breaches, demand, service_model

SCALARS = {
    "integer": int,
    "long": int,
    "double": float,
    "boolean": {"true": True, "false": False}.__getitem__,
    "timestamp": lambda text: datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp(),
    "string": str,
}


def form_name(service, name, shape):
    name = shape.serialization.get("name", name)
    if service == "iam":
        return f"{name}.member" if shape.type_name == "list" else name
    return shape.serialization.get("queryName", name[0].upper() + name[1:])


def take(service, form, path, shape):
    """Removes from `form` the value at `path`, and returns it; or None."""
    if shape.type_name in SCALARS:
        try:
            return SCALARS[shape.type_name](form.pop(path)) if path in form else None
        except (KeyError, ValueError):
            raise Invalid(f"{path} must be a {shape.type_name}", "InvalidParameterValue") from None
    prefix = f"{path}." if path else ""
    if not any(name.startswith(prefix) for name in form):
        return None
    if shape.type_name == "list":
        items = []
        while (item := take(service, form, f"{prefix}{len(items) + 1}", shape.member)) is not None:
            items.append(item)
        return items
    members = {
        name: take(service, form, prefix + form_name(service, name, member), member)
        for name, member in shape.members.items()
    }
    return {name: value for name, value in members.items() if value is not None}


def check(value, shape, place):
    # The stand-in has instance types of every size, under names of its own.
    found = [text for text in breaches(value, shape, place) if ".InstanceType cannot" not in text]
    demand(not found, "; ".join(found))


def read_form(service, body):
    """The operation, and its request as boto3 takes it."""
    pairs = urllib.parse.parse_qsl(body.decode(), keep_blank_values=True, strict_parsing=True)
    form, model = dict(pairs), service_model(service)
    demand(len(form) == len(pairs), "a parameter is given twice")
    demand(form.pop("Version", None) == model.api_version, "the version is wrong")
    operation = form.pop("Action", None)
    demand(operation in model.operation_names, f"there is no action {operation}")
    shape = model.operation_model(operation).input_shape
    request = take(service, form, "", shape) or {}
    if form:
        raise Invalid(f"The parameter {next(iter(form))} is not recognized", "UnknownParameter")
    check(request, shape, operation)
    return operation, request


def element(name, inner):
    return f"<{name}>{inner}</{name}>"


def as_xml(value, shape):
    if shape.type_name == "structure":
        members = [(key, shape.members[key]) for key in value]
        return "".join(
            element(member.serialization.get("name", key), as_xml(value[key], member))
            for key, member in members
        )
    if shape.type_name == "list":
        name = shape.member.serialization.get("name", "member")
        return "".join(f"\n  {element(name, as_xml(item, shape.member))}" for item in value) + "\n"
    if shape.type_name == "timestamp":
        when = datetime.datetime.fromtimestamp(value, datetime.timezone.utc)
        return when.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    return str(value).lower() if shape.type_name == "boolean" else escape(str(value))


def as_reply(status, root):
    return status, {"Content-Type": "text/xml"}, f'<?xml version="1.0"?>\n{root}'.encode()


def write_reply(service, operation, reply):
    model, inner = service_model(service), ""
    if shape := model.operation_model(operation).output_shape:
        check(reply, shape, f"the reply to {operation}")
        inner = as_xml(reply, shape)
        inner = element(f"{operation}Result", inner) if service == "iam" else inner
    trace = element("requestId", 1)
    if service == "iam":
        trace = element("ResponseMetadata", element("RequestId", 1))
    root, space = f"{operation}Response", model.metadata["xmlNamespace"]
    return as_reply(200, f'<{root} xmlns="{space}">{trace}{inner}</{root}>')


def write_refusal(service, refusal):
    said = element("Code", refusal.code) + element("Message", escape(refusal.message))
    if service == "iam":
        return as_reply(refusal.status, element("ErrorResponse", element("Error", said)))
    return as_reply(refusal.status, element("Response", element("Errors", element("Error", said))))
