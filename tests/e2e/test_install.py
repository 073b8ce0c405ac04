"""The ways to install besom, each into a fresh place outside the checkout."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from bare import CONDA, NAME, SOURCE, Image
from support import require, sh, wait_until

BUILD = Path(os.environ["BESOM"]).parent
PACKAGE = {path.name for path in (SOURCE / "python/besom").iterdir() if path.is_file()}
SHARED = [
    "share/man/man1/besom.1",
    "share/bash-completion/completions/besom",
    "share/zsh/site-functions/_besom",
    "share/fish/vendor_completions.d/besom.fish",
    "share/besom/experiment.schema.json",
]
TRAIN = """\
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--layers", type=int)
parser.add_argument("--act")
args = parser.parse_args()
print(f"val_loss={args.lr + args.layers + len(args.act)}")
"""
USE_PACKAGE = """\
import besom
from besom import _native

searcher = besom.Searcher({"x": "0.0..1.0"}, minimize="loss", search="gp")
for _ in range(20):
    trial = searcher.ask()
    searcher.tell(trial, trial.params["x"])
print(_native.binary())
"""


def call(*command, status=0, **options):
    """With no time limit, unlike `besom.spawn`, since this may be a whole compile."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def pip_install(*arguments, python=sys.executable, **options):
    downloads = SOURCE / ".venv/backend"
    require(downloads.is_dir(), "there is no .venv/backend; ./dev test all makes it")
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", python, "install"]
    return call(*pip, "--no-index", "--no-cache-dir", "-f", downloads, *arguments, **options)


def new_venv(folder):
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def assert_is_whole(prefix):
    (package,) = (path.parent for path in prefix.rglob("besom/py.typed"))
    assert PACKAGE | {"libbesom.so"} <= set(os.listdir(package))
    assert [name for name in SHARED if not (prefix / name).read_bytes()] == []
    assert (prefix / "bin/besom").read_bytes().startswith(b"\x7fELF")


def assert_tunes(besom, prefix):
    """The README's job, and then the Python package."""
    user = besom.but(PATH=f"{prefix}/bin:/usr/bin:/bin")
    user.write("train.py", TRAIN)
    line = "besom run --minimize val_loss --trials 12 -p lr=log:1e-5..1e-1 -p layers=1..4"
    user.spawn(*line.split(), "-p", "act=relu,tanh", "--", "python", "train.py").wait()
    values = [trial["value"] for trial in user.spawn("besom", "trials", "--json").wait().json_lines]
    best = user.spawn("besom", "best", "--json").wait().json
    assert len(values) == 12
    assert best["value"] == min(values) == best["params"]["lr"] + best["params"]["layers"] + 4
    assert (
        besom.spawn(prefix / "bin/python", "-c", USE_PACKAGE).wait().out == f"{prefix}/bin/besom\n"
    )
    tune = "besom.tune(lambda x: x, {'x': [3, 2]}, minimize='loss', search='grid')"
    besom.spawn(prefix / "bin/python", "-c", f"import besom; {tune}").wait()
    assert user.spawn("besom", "best", "--json").wait().json["value"] == 2


def test_every_file_of_the_package_is_installed():
    targets = json.loads((BUILD / "meson-info/intro-installed.json").read_text())
    installed = {Path(path).name for path in targets if Path(path).parent.match("python/besom")}
    assert installed == PACKAGE, "list each file of python/besom in python/meson.build"


@pytest.fixture(scope="module")
def wheel():
    wheels = list(Path(os.environ.get("BESOM_DIST", "/nonexistent"), "../wheel").glob("*.whl"))
    require(wheels, "no wheel is beside BESOM_DIST; ./dev test all makes it with micromamba")
    return wheels[0].resolve()


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    """With the wheel installed."""
    folder = tmp_path_factory.mktemp("an env")
    pip_install(wheel, python=new_venv(folder))
    return folder


@pytest.mark.heavy
@pytest.mark.xdist_group("wheel")
class TestWheel:
    def test_its_tag_is_true(self, wheel):
        verdict = " ".join(call(sys.executable, "-m", "auditwheel", "show", wheel).split())
        assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
        assert 'consistent with the following platform tag: "manylinux_2_28_x86_64"' in verdict

    def test_it_tunes_in_a_venv(self, besom, venv):
        assert_is_whole(venv)
        assert [path for path in (venv / "lib").iterdir() if not path.is_dir()] == []
        assert {"besom.txt", "d3.txt"} <= {path.name for path in venv.rglob("*-info/licenses/*")}
        assert_tunes(besom, venv)

    def test_it_runs_with_only_glibc_and_a_python(self, besom, venv):
        image = Image(besom, venv)
        image.run("--search gp --trials 20 -p x=0.0..1.0", sh("echo loss={x}"))
        assert besom.status()["trials"]["done"] == 20

        (library,) = CONDA.glob("lib/python3.*/os.py")
        python = image.root / "python"
        shutil.copytree(library.parent, python / "lib" / library.parent.name, ignore=unneeded)
        for part in [
            CONDA / "bin/python",
            *CONDA.glob("lib/lib[fz]*.so*"),
            *CONDA.glob("lib/libgcc_s*"),
        ]:
            (python / part.parent.name).mkdir(exist_ok=True)
            shutil.copy(part, python / part.parent.name)
        (packages,) = venv.glob("lib/*/site-packages")
        path = f"PYTHONPATH=/opt/{NAME}/{packages.relative_to(venv)}"
        shown = image.besom.spawn(path, "/python/bin/python", "-c", USE_PACKAGE).wait().out
        assert shown == f"/opt/{NAME}/bin/besom\n"

    def test_its_library_brings_none_that_another_module_may_need(self, besom, venv):
        script = f"{USE_PACKAGE}\nprint(open('/proc/self/maps').read())"
        maps = besom.spawn(venv / "bin/python", "-c", script).wait().out
        ours = set(re.findall(rf"{re.escape(str(venv))}/.*/(lib.*)", maps))
        assert len(ours) > 1 and all(name.startswith("libbesom") for name in ours)

    def test_it_installs_for_a_user(self, besom, wheel):
        python = Path(sys.base_prefix, "bin/python3")
        user = besom.but(PYTHONUSERBASE=str(besom.root / "local"))
        pip_install("--user", "--break-system-packages", wheel, python=python, env=user.env)
        assert_is_whole(besom.root / "local")
        program = user.spawn(python, "-c", USE_PACKAGE).wait().out.strip()
        assert program == str(besom.root / "local/bin/besom")
        assert user.spawn(program, "--version").wait().out == besom("--version").out

    def test_it_sends_itself_and_nothing_else_of_its_venv(self, besom, venv, cloud, monkeypatch):
        monkeypatch.setenv("BESOM", str(venv / "bin/besom"))
        with cloud.serving(besom) as served:
            cloud.settings.start_s = float("inf")
            served.run("--remote -p x=1,2 --search grid", sh("echo loss={x}"))
            (build,) = (data for uri, data in cloud.s3.objects().items() if len(data) > 1 << 20)
            cloud.settings.start_s = 0
            wait_until(lambda: not cloud.created()[0].is_live, "the tuner's job to end")
            assert served("best --json").json["value"] == 1
        with tarfile.open(fileobj=io.BytesIO(build)) as archive:
            parts = {"/".join(name.split("/")[:2]) for name in archive.getnames()}
        assert parts == {"bin/besom", "libexec/besom", "share/besom"}


def unneeded(_folder, names):
    return [name for name in names if name in ("site-packages", "test", "idlelib", "__pycache__")]


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """What to tell pip, for a repository of the source as it is now."""
    copy = tmp_path_factory.mktemp("source") / "besom"
    ignored = shutil.ignore_patterns(".*", "build", "besom-runs", "__pycache__")
    shutil.copytree(SOURCE, copy, ignore=ignored)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init", "add --all", "commit --no-gpg-sign --message=test"):
        call(*git, *step.split())
    return f"git+file://{copy}"


@pytest.mark.heavy
def test_pip_builds_from_git(besom, from_git):
    venv, build = besom.root / "venv", besom.root / "build"
    pip_install(from_git, f"--config-settings=build-dir={build}", python=new_venv(venv))
    assert {"tests", "bench"}.isdisjoint(os.listdir(build))
    assert_is_whole(venv)
    assert_tunes(besom, venv)


@pytest.mark.heavy
def test_pip_names_the_missing_packages(besom, from_git):
    bare = os.environ | {"PKG_CONFIG_LIBDIR": "/nonexistent", "PKG_CONFIG_PATH": ""}
    setting = "--config-settings=setup-args=-Dnode_modules=/nonexistent"
    said = pip_install(from_git, setting, python=new_venv(besom.root / "venv"), env=bare, status=1)
    named = set(re.search("apt-get install --no-install-recommends (.*)", said)[1].split())
    table = re.search(r"\[build\]='(.*?)'", (SOURCE / "dev").read_text(), re.S)[1]
    assert named == set(re.findall(r"^ *(lib\S+|node-d3)", table, re.M)) - {"libc6-dev"}


@pytest.mark.heavy
def test_meson_installs(besom):
    call("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", besom.root / "root")
    prefix = besom.root / "root/usr/local"
    assert_is_whole(prefix)
    assert (prefix / SHARED[0]).read_text() == besom("manual").out
    assert besom.spawn(prefix / "bin/besom", "--version").wait().out == besom("--version").out
