"""Python runs this as it starts, since besom puts its folder first on a trial's PYTHONPATH.

It starts the hooks that lie beside it, and then the sitecustomize that it hides.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every Python that the trial starts
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Watcher:
    """An import finder that calls back once a module has been imported."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[Any], None]]] = {}

    def after_import(self, name: str, callback: Callable[[Any], None]) -> None:
        if name in sys.modules:
            callback(sys.modules[name])
        else:
            self.callbacks.setdefault(name, []).append(callback)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        callbacks = self.callbacks.pop(name, None)
        if callbacks is None:
            return None
        from importlib.util import find_spec

        try:
            spec: Any = find_spec(name)
        finally:  # a library may only be asking whether the module exists
            self.callbacks[name] = callbacks
        if spec is not None and spec.origin is not None:
            execute = spec.loader.exec_module

            def execute_and_call_back(module: Any) -> None:
                execute(module)
                for callback in callbacks if module.__name__ == name else ():
                    callback(module)

            spec.loader.exec_module = execute_and_call_back
        return spec


def start() -> None:
    folder = os.path.dirname(__file__)
    watcher = Watcher()
    sys.meta_path.insert(0, watcher)
    for hook in ("besom_wandb", "besom_tensorboard"):
        if os.path.exists(os.path.join(folder, hook + ".py")):
            __import__(hook).start(watcher.after_import)

    sys.path[:] = [path for path in sys.path if path != folder]
    own = sys.modules.pop(__name__)
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault(__name__, own)


start()
