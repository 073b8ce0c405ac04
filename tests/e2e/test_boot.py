"""The scripts that make a machine a node, run as they would be there."""

import contextlib
import http.server
import io
import json
import os
import shlex
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from engines import podman, require_programs
from support import FOREVER, proc_file, require, sh, wait_until

TOKEN = "5ecc3e7b0a94d1f6"
IMAGE = "localhost/with-bash:1"
BASHRC = "case $- in *i*) ;; *) return ;; esac\nexport FROM_BASHRC=yes\n"


def parts(besom, *words):
    program = Path(os.environ["BESOM"]).parent / "tests/unit/fleet/boot-parts"
    require(program.exists(), "./dev test builds boot-parts")
    return besom.but(TOKEN=TOKEN).spawn(program, "cluster.yaml", *words)


def make_scripts(besom, port=1, orphan_s=1000, status=0, **keys):
    start = {f"{role}_start_ray_commands": [] for role in ("head", "worker")}
    whole = {"provider": {"type": "aws", "region": "r"}, "setup_commands": [], **start, **keys}
    besom.write("cluster.yaml", json.dumps(whole))
    return parts(besom, port, orphan_s, "echo removed >>/dev/console").wait(status)


def lay_out(besom, script):
    besom.spawn(*sh(f"set -e; {script}")).wait()


def boot(besom, script="boot.sh", status=0):
    return besom.spawn("sh", script, "files.tar.gz").wait(status)


def test_commands_run_in_order_as_ray_runs_them(besom):
    (besom.root / ".bashrc").write_text(BASHRC)
    (besom.root / ".profile").write_text("export FROM_PROFILE=yes\n")
    make_scripts(
        besom,
        worker_nodes={"InstanceType": "a", "resources": {"CPU": 2, "it's": 1}},
        initialization_commands=["echo 'export ADDED=yes' >>~/.bashrc; cd /; cat"],
        setup_commands=['echo "$FROM_PROFILE $FROM_BASHRC $ADDED $# $PWD!" >>seen'],
        worker_start_ray_commands=['echo "$RAY_HEAD_IP $RAY_OVERRIDE_RESOURCES" >>seen'],
    )
    assert boot(besom).err == ""
    started = '10.0.0.1 {"CPU":2,"it\'s":1}'
    assert besom.lines("../seen") == [f"yes yes yes 0 {besom.root}!", started]
    line = parts(besom, "echo $FROM_BASHRC; echo oh >&2; exit 7").wait(7)
    assert (line.out, line.err) == ("yes\n", "oh\n")


def test_setup_is_run_again_only_after_a_failure_or_a_change(besom):
    lay_out(besom, "echo 1 >needs.txt")
    keys = {
        "file_mounts": {"needs.txt": "needs.txt"},
        "setup_commands": ["echo setup >>seen", "test -e mended"],
        "head_start_ray_commands": ["echo start >>seen"],
    }
    make_scripts(besom, **keys)
    assert "setup command ended with status 1: test -e mended" in boot(besom, "head.sh", 1).err
    besom.touch("../mended")
    boot(besom, "head.sh")
    boot(besom, "head.sh")
    assert besom.lines("../seen") == ["setup", "setup", "start", "start"]
    lay_out(besom, "echo 2 >needs.txt")
    make_scripts(besom, **keys)
    boot(besom, "head.sh")
    assert besom.lines("../seen")[4:] == ["setup", "start"]
    assert besom.lines("../needs.txt") == ["2"]


def test_files_arrive_as_rsync_would_bring_them(besom):
    lay_out(
        besom,
        "mkdir -p code/.git code/a/b/tmp code/a/top code/top code/void empty ../there; cd code;"
        "touch .git/HEAD .env 'a b.py' a/x.log a/b/tmp/x a/top/x top/x x.log;"
        "touch ../.netrc ../../there/old;"
        "echo '*.log' >a/.skip; ln -s /etc/hosts link; chmod 600 ../.netrc; chmod 750 'a b.py';"
        "chmod 711 ../../there",
    )
    there = besom.root / "there"
    mounts = {str(there): "code", "~/deep/er/.rc": ".netrc", "~/into/": ".netrc", "void": "empty"}
    make_scripts(besom, file_mounts=mounts, rsync_exclude=["b/tmp", "/top"], rsync_filter=[".skip"])
    boot(besom)
    files = {str(path.relative_to(there)) for path in there.rglob("*") if not path.is_dir()}
    assert files == {".git/HEAD", ".env", "a b.py", "a/.skip", "a/top/x", "x.log", "link", "old"}
    assert os.readlink(there / "link") == "/etc/hosts"
    assert (there / "void").is_dir() and (besom.root / "void").is_dir()
    paths = [there, there / "a b.py", besom.root / "deep/er/.rc", besom.root / "into/.netrc"]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o711, 0o750, 0o600, 0o600]


def test_too_many_bytes_are_refused_by_name(besom):
    lay_out(besom, "mkdir -p code/data; truncate -s 600M code/data/all")
    err = make_scripts(besom, file_mounts={"/code": "code"}, status=2).err
    assert "limit of 512 MB" in err and "data/ (600 MB)" in err and "rsync_exclude" in err
    make_scripts(besom, file_mounts={"/code": "code"}, rsync_exclude=["data/"])


@pytest.mark.parametrize(
    ("options", "has_gpus", "added"),
    [
        ([], False, ["--shm-size"]),
        ([], True, ["--gpus", "--shm-size"]),
        (["--gpus 1", "--shm-size 1g"], True, []),
    ],
)
def test_docker_gets_gpus_and_shared_memory_unless_the_options_say(besom, options, has_gpus, added):
    lay_out(
        besom,
        """mkdir bin; echo 'echo "$@" >>~/calls' >bin/docker;"""
        f"echo {str(has_gpus).lower()} >bin/nvidia-smi; chmod +x bin/*",
    )
    make_scripts(besom, docker={"image": "i", "run_options": options})
    boot(besom.but(PATH=f"{besom.folder}/bin:{besom.env['PATH']}"))
    calls = besom.lines("../calls")
    assert "pull i" in calls
    run = next(call for call in calls if call.startswith("run --detach"))
    named = [word.split("=")[0] for word in run.split() if "=" in word]
    assert [name for name in named if name in ("--gpus", "--shm-size")] == added
    assert run.endswith(" ".join([*options, "i", "bash"]))


def image_with_bash():
    packed = io.BytesIO(podman.busybox_archive())
    bash = shutil.which("bash")
    words = subprocess.check_output(["ldd", bash], text=True).split()
    with tarfile.open(fileobj=packed, mode="a", dereference=True) as archive:
        archive.add(bash, "bin/bash")
        for library in (word for word in words if word.startswith("/")):
            archive.add(library)
    return packed.getvalue()


@pytest.mark.heavy
def test_all_but_initialization_runs_in_a_container(besom, tmp_path_factory):
    lay_out(besom, "mkdir code; echo one >code/a; echo two >b")
    make_scripts(
        besom,
        docker={
            "image": IMAGE,
            "use_podman": True,
            "pull_before_run": False,
            "run_options": ["-e 'GIVEN=a b'"],
        },
        file_mounts={"~/code": "code", "/etc/b": "b"},
        initialization_commands=["readlink /proc/self/ns/net >outside"],
        setup_commands=["echo setup >>/seen", f"printf %s {shlex.quote(BASHRC)} >~/.bashrc"],
        head_start_ray_commands=["echo $RAY_HEAD_IP $GIVEN $FROM_BASHRC >>/seen"],
    )
    with podman.running(tmp_path_factory.mktemp("podman")) as engine:
        engine("import", "--quiet", "--change=ENV HOME=/bin", "-", IMAGE, input=image_with_bash())
        machine = engine.attach(besom)
        boot(machine, "head.sh")
        engine("stop", "ray_container")
        boot(machine, "head.sh")
        seen = parts(machine, "cat /seen /bin/code/a /etc/b; readlink /proc/self/ns/net").wait()
    started = ["10.0.0.1 a b yes"] * 2
    assert seen.out.splitlines() == ["setup", *started, "one", "two", *besom.lines("../outside")]


class Scaler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append((self.path, body.decode()))
        name = {"/files": "files.tar.gz", "/boot/a%20b%2Fc": "boot.sh"}.get(self.path)
        reply = (self.server.folder / name).read_bytes() if name else b""
        is_known = self.headers["Authorization"] == f"Bearer {self.server.token}"
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


# All that the worker's script writes to is private. Its curl notes what it is given.
MACHINE = f"""
set -e
[ $$ = 1 ]
for folder in /run /var/lib /var/log /home; do mount -t tmpfs -o mode=755 none $folder; done
cp -a /dev/null /run; mount -t tmpfs none /dev; mv /run/null /dev
ln -s /proc/self/fd /dev/fd; ln -s "$PWD/console" /dev/console
(cat /etc/passwd; echo tuner:x:4321:4321::/home/tuner:/bin/bash) >/run/passwd
mount --bind /run/passwd /etc/passwd; install -d -o tuner /home/tuner
mkdir /run/bin
echo "echo \\"\\$@\\" >>$PWD/curls; exec $(command -v curl) \\"\\$@\\"" >/run/bin/curl
chmod +x /run/bin/curl; PATH=/run/bin:$PATH
sh worker.sh; sh worker.sh
exec {FOREVER}
"""


@contextlib.contextmanager
def worker(besom, token=TOKEN, **keys):
    require_programs("curl", "runuser")
    server = http.server.HTTPServer(("127.0.0.1", 0), Scaler)
    server.heard, server.folder, server.token = [], besom.folder, token
    machine = {"node_config": {"InstanceType": "a"}}
    types = {"available_node_types": {"h": machine, "a b/c": machine}, "head_node_type": "h"}
    make_scripts(besom, server.server_port, auth={"ssh_user": "tuner"}, **types, **keys)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    holder = besom.spawn("setpriv", "--pdeathsig=KILL", *unshare, *sh(MACHINE))
    try:
        yield server
    finally:
        holder.kill()
        server.shutdown()
        server.server_close()


def await_news(server, path, text):
    def news():
        return [body for at, body in server.heard if at == path and text in body]

    return wait_until(news, f"{text!r} at {path}")[0]


def await_console(besom, text):
    wait_until(lambda: any(text in line for line in besom.lines("console")), repr(text))


def test_a_worker_boots_once_as_the_user_and_keeps_its_token(besom):
    besom.write("note", "from afar\n")
    commands = ["echo $(id -un) $PWD $(cat note)", "env; cat /var/log/besom-boot.log || true"]
    with worker(besom, file_mounts={"note": "note"}, worker_start_ray_commands=commands) as server:
        log = await_news(server, "/beat", "the start commands are done")
        await_console(besom, "tuner /home/tuner from afar")
        lines = [proc_file(pid, "cmdline").decode() for pid in besom.processes()]
    assert [path for path, _ in server.heard if path != "/beat"] == ["/files", "/boot/a%20b%2Fc"]
    assert TOKEN not in "".join([log, *lines, *besom.lines("console"), *besom.lines("curls")])
    assert "removed" not in besom.lines("console")
    assert (
        besom.folder / "worker.sh"
    ).stat().st_size < 6000  # half of what a cloud is sure to take


def test_a_worker_tells_why_it_failed(besom):
    with worker(besom, setup_commands=["echo no such $((40 + 2)) >&2; exit 3"]) as server:
        log = await_news(server, "/failed", "ended with status 3")
    assert "no such 42" in log and "start commands" not in log


def test_a_worker_that_no_head_answers_removes_itself(besom):
    with worker(besom, token="another head's", orphan_s=1):
        await_console(besom, "removed")
        await_console(besom, "401")
