"""Hands the values of `env` from a trial's `ray.init()` to its tasks and actors.

Ray lists and logs a runtime environment's `env_vars`. So the values travel inside a setup hook
instead, which Ray keeps in the head's table of functions until the trial's connection ends.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

HOOK = "worker_process_setup_hook"


def load(path: str) -> Callable[..., Any]:
    module, _, name = path.rpartition(".")
    function: Callable[..., Any] = getattr(import_module(module), name)
    return function


def add_setup_hook(runtime_env: dict[str, Any] | None) -> dict[str, Any]:
    """For RAY_RUNTIME_ENV_HOOK. The cluster's own such hook, and the script's, still run."""
    if earlier := os.environ.get("BESOM_EARLIER_ENV_HOOK"):
        runtime_env = load(earlier)(runtime_env)
    runtime_env = dict(runtime_env or {})
    names = os.environ["BESOM_ENV_NAMES"].split()
    values = {name: os.fsencode(os.environ[name]) for name in names if name in os.environ}
    # A value that the script gives, here or for one task, displaces this mark and is left alone.
    mark = "(held back by besom)"
    runtime_env["env_vars"] = dict.fromkeys(values, mark) | (runtime_env.get("env_vars") or {})
    scripts_hook = runtime_env.get(HOOK)

    # Workers lack this module, so nothing in here may refer to it. The salt is for the digest
    # of this function that Ray logs, against which a short value could be guessed.
    def set_variables(_salt: bytes = os.urandom(16)) -> None:
        for name, value in values.items():
            if os.environ.get(name) == mark:
                os.environb[os.fsencode(name)] = value
        if isinstance(scripts_hook, str):
            module, _, function = scripts_hook.rpartition(".")
            getattr(import_module(module), function)()
        elif scripts_hook:
            scripts_hook()

    return runtime_env | {HOOK: set_variables}
