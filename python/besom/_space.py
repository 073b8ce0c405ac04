"""Parameters as Python writes them, into those of an experiment file."""

import enum
import math
import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

from besom._error import Error

# For each parameter, the values that JSON cannot hold, by the labels that stand in for them.
Objects = dict[str, dict[str, Any]]

INTEGER_LIMIT = 10**18  # besom takes a longer one for text
LABEL_CHARS_MAX = 60


def plain(value: Any) -> Any:
    """NumPy's scalars as Python's own."""
    is_scalar = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
    return value.item() if is_scalar else value


def _is_json(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is int:
        return abs(value) < INTEGER_LIMIT
    return value is None or type(value) is bool or (type(value) is str and value.isprintable())


def _describe(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return str(value.name)
    name = getattr(value, "__name__", None)
    text = name if isinstance(name, str) else " ".join(repr(value).split())
    if len(text) > LABEL_CHARS_MAX or re.search(r" at 0x|^$", text) or not text.isprintable():
        return type(value).__name__
    return text


class _Labels:
    """Of one parameter's values."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.objects: dict[str, Any] = {}
        values = [plain(value) for value in values]
        taken = {value for value in values if type(value) is str}
        self.choices = [value if _is_json(value) else self._add(value, taken) for value in values]

    def _add(self, value: Any, taken: set[str]) -> str:
        label = stem = _describe(value)
        number = 1
        while label in taken:
            number += 1
            label = f"{stem} #{number}"
        taken.add(label)
        self.objects[label] = value
        return label


def _likeness(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def label_of(value: Any, objects: Mapping[str, Any]) -> Any:
    """For a value that names one of a parameter's, as a default does.

    It may be a copy, if only one of them is like it. Else it gets a text that is no label.
    """
    value = plain(value)
    if _is_json(value):
        return value
    for label, candidate in objects.items():
        if candidate is value:
            return label
    likeness = _likeness(value)
    alike = [label for label, candidate in objects.items() if _likeness(candidate) == likeness]
    return alike[0] if len(alike) == 1 else repr(value)


def label_point(point: Any, objects: Objects) -> Any:
    """What is no dictionary is left for besom to refuse."""
    if not isinstance(point, Mapping):
        return point
    return {name: label_of(value, objects.get(name, {})) for name, value in point.items()}


def listed(names: Any) -> list[str]:
    """One name, several or none."""
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(names) if is_several else [names] if names else []


def _is_choices(value: Any) -> bool:
    is_vector = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 1
    return is_vector or isinstance(value, (list, tuple, range, Set))


def _short_form(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, range) and len(value) > 2:
        low, high = sorted((value[0], value[-1]))
        return {"range": f"{low}..{high}:{abs(value.step)}"}
    if type(value) is tuple and [type(plain(end)) in (int, float) for end in value] == [True] * 2:
        low, high = value
        raise Error(
            f"parameters[{name!r}]: ({low}, {high}) may mean a range or two choices; "
            f"write '{low}..{high}' or [{low}, {high}]"
        )
    return {"choices" if _is_choices(value) else "value": value}


def _translate(name: str, given: Any) -> tuple[Any, dict[str, Any]]:
    if type(plain(given)) is str and _is_json(plain(given)):
        return plain(given), {}
    form = dict(given) if isinstance(given, Mapping) else _short_form(name, given)
    if isinstance(form.get("range"), range):
        form |= _short_form(name, form.pop("range"))
    labels = _Labels([])
    if _is_choices(choices := form.get("choices")):
        labels = _Labels(sorted(choices, key=repr) if isinstance(choices, Set) else form["choices"])
        form["choices"] = labels.choices
    elif "value" in form:
        labels = _Labels([form["value"]])
        form["value"] = labels.choices[0]
    if "default" in form:
        form["default"] = label_of(form["default"], labels.objects)
    return form, labels.objects


def translate(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], Objects]:
    """The value of the key `parameters`, and what its labels stand for."""
    if not isinstance(parameters, Mapping) or not all(isinstance(key, str) for key in parameters):
        raise Error("parameters: expected a dictionary such as {'lr': 'log:1e-5..1e-1'}")
    both = {name: _translate(name, given) for name, given in parameters.items()}
    objects = {name: found for name, (_, found) in both.items() if found}
    return {name: form for name, (form, _) in both.items()}, objects


def restore(params: dict[str, Any], objects: Objects) -> dict[str, Any]:
    """A trial's parameters, with objects in place of their labels."""
    if not objects:
        return params
    return {name: objects.get(name, {}).get(value, value) for name, value in params.items()}
