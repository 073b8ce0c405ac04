"""Finds the compiled parts of besom that were installed with this package."""

import os
import shutil
from pathlib import Path

from besom._error import Error

_PACKAGE = Path(__file__).absolute().parent
# The package is in PREFIX/lib/pythonX.Y/site-packages, or in PREFIX itself after `pip --target`.
_PREFIXES = [parent for depth, parent in enumerate(_PACKAGE.parents) if depth in (0, 3)]


def _find(variable: str, places: list[Path]) -> str:
    if named := os.environ.get(variable):
        if not os.path.isfile(named):
            raise Error(f"{variable} names {named}, which is not a file; unset it")
        return str(Path(named).absolute())
    for place in places:
        if place.is_file():
            return str(place)
    raise Error(
        f"{places[0].name} was not installed with {_PACKAGE}; "
        f"install besom again, or set {variable} to its path"
    )


def binary() -> str:
    """The `besom` command: $BESOM, else the one installed with this package, else PATH's."""
    places = [prefix / "bin/besom" for prefix in _PREFIXES]
    if on_path := shutil.which("besom"):
        places.append(Path(on_path).absolute())
    return _find("BESOM", places)


def library() -> str:
    """libbesom.so: $BESOM_LIBRARY, else the one installed with this package."""
    return _find("BESOM_LIBRARY", [_PACKAGE / "libbesom.so"])
