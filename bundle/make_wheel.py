"""Makes the wheel from the self-contained build, whose folder becomes the environment's prefix.

Usage: python -m bundle.make_wheel CONDA_PREFIX BUILD_FOLDER DIST_FOLDER OUTPUT
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pyproject_metadata import StandardMetadata

from bundle.gather import LICENCES, NAME, SOURCE, copy_code, needed_by, tool, with_their_needs

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LIBRARY = "libbesom.so"
WHEEL = """\
Wheel-Version: 1.0
Generator: besom
Root-Is-Purelib: false
Tag: py3-none-manylinux_2_28_x86_64
"""


def introspect(build: Path, topic: str) -> Any:
    return json.loads((build / f"meson-info/intro-{topic}.json").read_text())


def copy_installed(build: Path, roots: dict[str, Path]) -> None:
    """What `meson install` would, other than the command."""
    for files in introspect(build, "install_plan").values():
        for source, facts in files.items():
            root, _, rest = facts["destination"].partition("/")
            if root != "{bindir}":
                target = roots[root] / rest
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)


def give_own_libraries(prefix: Path, library: Path) -> None:
    """A process has one library of each name. So these are renamed, lest an older libstdc++ that
    Python has loaded stand in for ours, or our GLib for the one that another module needs."""
    names = with_their_needs(prefix, needed_by(prefix, library))
    renamed = {name: name.replace("lib", "libbesom-", 1) for name in names}
    folder = library.parent / "libs"
    copy_code(prefix, library, library, f"$ORIGIN/{folder.name}")
    for old, new in renamed.items():
        copy_code(prefix, prefix / "lib" / old, folder / new, "$ORIGIN")
        tool(prefix, "patchelf", "--set-soname", new, folder / new)
    changes = [word for pair in sorted(renamed.items()) for word in ("--replace-needed", *pair)]
    for path in (library, *folder.iterdir()):
        tool(prefix, "patchelf", *changes, path)


def describe(info: Path, version: str, licences: Path) -> None:
    shutil.copytree(licences, info / "licenses")
    project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
    project |= {"version": version, "dynamic": []}
    metadata = StandardMetadata.from_pyproject({"project": project}, SOURCE)
    metadata.license_files = sorted(Path(path.name) for path in licences.iterdir())
    (info / "METADATA").write_bytes(bytes(metadata.as_rfc822()))
    (info / "WHEEL").write_text(WHEEL)


def main() -> None:
    prefix, build, dist, output = map(Path, sys.argv[1:])
    version = introspect(build, "projectinfo")["version"]
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        tree = Path(scratch)
        data = tree / f"besom-{version}.data/data"
        shutil.copytree(dist / NAME, data)
        copy_installed(build, {"{py_platlib}": tree, "{datadir}": data})
        give_own_libraries(prefix, tree / "besom" / LIBRARY)
        describe(tree / f"besom-{version}.dist-info", version, data / LICENCES)
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        pack = [sys.executable, "-m", "wheel", "pack", "--dest-dir", str(output), scratch]
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
    print(f"dev: made {next(output.iterdir())}", file=sys.stderr)


if __name__ == "__main__":
    main()
