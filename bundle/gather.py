"""Gathers besom, its libraries and their licences in the folder that src/base/dist.h describes.

Usage: gather.py CONDA_PREFIX BUILD_FOLDER OUTPUT
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

NAME = "besom-linux-x86_64"
SOURCE = Path(__file__).parents[1]
LOADED_LATE = ["libcurl.so.4", "libarchive.so.13"]  # by dlopen, so no file names them as needed
LINKED_IN = ["lib/libopenblas.a"]
CERTIFICATES = "ssl/cacert.pem"
LIBRARIES = "libexec/besom"
LICENCES = "share/besom/licenses"
GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d")
NOWHERE = b"/nonexistent"
PUBLIC_DOMAIN = "blessing"  # as SQLite puts it

NOTICE = """\
besom's own licence is in besom.txt. It comes with the packages below, as conda-forge builds them;
its feedstocks have their recipes and name their sources. Here they are stripped of symbols, and
the folder that they were installed in is blanked out. OpenBLAS is part of bin/besom. The other
libraries are in libexec/besom/, where you may replace them. A wheel also has renamed copies of
some, in the Python package's libs/, for its libbesom.so, of which OpenBLAS is part too.

d3.txt is for the modules of d3 that the dashboard's script, within bin/besom, is made with.

"""


def tool(prefix: Path, name: str, *arguments: str | Path) -> str:
    return subprocess.check_output([prefix / "bin" / name, *arguments], text=True)


def needed_by(prefix: Path, code: Path) -> list[str]:
    return tool(prefix, "patchelf", "--print-needed", code).split()


def with_their_needs(prefix: Path, libraries: list[str]) -> set[str]:
    """Other than glibc's."""
    found: set[str] = set()
    waiting = list(libraries)
    while waiting:
        name = waiting.pop()
        if name not in found and not GLIBC.fullmatch(name):
            found.add(name)
            waiting += needed_by(prefix, prefix / "lib" / name)
    return found


def without_prefix(prefix: Path, content: bytes) -> bytes:
    """Else OpenSSL and Kerberos would take settings and plug-ins from whoever makes that path."""
    old = bytes(prefix)
    assert len(old) >= len(NOWHERE)
    return re.sub(
        re.escape(old) + b"[^\0]*",
        lambda text: text[0].replace(old, NOWHERE).ljust(len(text[0]), b"\0"),
        content,
    )


def copy_code(prefix: Path, source: Path, target: Path, search_path: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    tool(prefix, "x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", target, source)
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, which many images point at a conda.
    tool(prefix, "patchelf", "--force-rpath", "--set-rpath", search_path, target)
    target.write_bytes(without_prefix(prefix, target.read_bytes()))


def licence_texts(prefix: Path, package: dict[str, Any]) -> list[Path]:
    """Most packages keep them in the cache, and GCC's install them."""
    cached = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
    installed = [prefix / name for name in package["files"] if name.startswith("share/licenses/")]
    return [path for path in (*cached, *installed) if path.is_file()]


def copy_licences(prefix: Path, files: set[str], target: Path) -> None:
    """Of the packages that own `files`, which are relative to the prefix."""
    records = [json.loads(path.read_text()) for path in (prefix / "conda-meta").glob("*.json")]
    packages = {record["name"]: record for record in records}
    # GCC's libraries bring the text of their exception, but not of the GPL that it is one to.
    gpl = Path(packages["ld_impl_linux-64"]["extracted_package_dir"], "info/licenses/COPYING3")
    target.mkdir()
    shutil.copy(SOURCE / "LICENSE", target / "besom.txt")
    notice, unowned = NOTICE, set(files)
    for name, package in sorted(packages.items()):
        if files.isdisjoint(package["files"]):
            continue
        unowned -= set(package["files"])
        licence, texts = package["license"], licence_texts(prefix, package)
        notice += f"{name} {package['version']} ({package['build']}): {licence}\n"
        if licence == PUBLIC_DOMAIN:
            continue
        assert texts, f"{name} has no text of its licence"
        if "GCC-exception" in licence:
            texts.append(gpl)
        (target / f"{name}.txt").write_bytes(b"\n\n".join(map(Path.read_bytes, sorted(texts))))
    assert not unowned, f"no package owns {unowned}"
    (target / "README").write_text(notice)


def module_licence(module: Path) -> Path:
    """Debian keeps it apart from the module, under the name of its package."""
    if (module / "LICENSE").exists():
        return module / "LICENSE"
    owner = subprocess.check_output(["dpkg-query", "--search", module / "package.json"], text=True)
    return Path("/usr/share/doc", owner.partition(":")[0], "copyright")


def page_licences(build: Path) -> str:
    """Of the modules that esbuild read."""
    inputs = json.loads((build / "src/web/page.json").read_text())["inputs"]
    paths = [(build / name).resolve() for name in inputs]
    modules = {
        next(folder for folder in path.parents if (folder / "package.json").exists())
        for path in paths
        if not path.is_relative_to(SOURCE.resolve() / "src")
    }
    return "\n\n".join(f"{at.name}\n\n{module_licence(at).read_text()}" for at in sorted(modules))


def gather(prefix: Path, build: Path, folder: Path) -> None:
    binary, shared = build / "besom", folder / "share/besom"
    shared.mkdir(parents=True)
    libraries = with_their_needs(prefix, needed_by(prefix, binary) + LOADED_LATE)
    copy_code(prefix, binary, folder / "bin/besom", f"$ORIGIN/../{LIBRARIES}")
    for name in libraries:
        copy_code(prefix, prefix / "lib" / name, folder / LIBRARIES / name, "$ORIGIN")
    shutil.copy(prefix / CERTIFICATES, shared / "certificates.pem")
    files = {f"lib/{name}" for name in libraries} | {CERTIFICATES, *LINKED_IN}
    copy_licences(prefix, files, folder / LICENCES)
    (folder / LICENCES / "d3.txt").write_text(page_licences(build))


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def main() -> None:
    prefix, build, output = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        draft = Path(scratch, "new")
        gather(prefix, build, draft / NAME)
        with tarfile.open(draft / f"{NAME}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(draft / NAME, NAME, filter=anonymous)
        if output.exists():
            output.rename(Path(scratch, "old"))
        draft.rename(output)
    print(f"dev: made {output / NAME} and its .tar.gz", file=sys.stderr)


if __name__ == "__main__":
    main()
