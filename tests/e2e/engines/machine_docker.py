"""`docker` on a made-up machine. Every image is the machine's own software, with a user `ray`.

A container has its own /home and /tmp, and sees the machine's only through `-v`.
"""

import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

STORE, RUNNING = Path("/var/lib/docker"), Path("/run/docker")
CLONE_NEWNS, MS_BIND, MS_REC = 0x20000, 0x1000, 0x4000
USER_ID, HOME = 1000, "/home/ray"
SWITCHES = r"-[ditqa]+|--(rm|detach|interactive|tty|privileged|init|quiet|all|force)"
LONG = {"-v": "--volume", "-e": "--env", "-w": "--workdir", "-u": "--user", "-f": "--format"}


def parse(words):
    """Every value of each leading option, and the words after them."""
    options = {}
    while words and words[0].startswith("-"):
        word = words.pop(0)
        name, has_value, value = word.partition("=")
        if not has_value and not re.fullmatch(SWITCHES, word):
            value = words.pop(0)
        options.setdefault(LONG.get(name, name), []).append(value)
    return options, words


def load(name):
    if not (STORE / name / "spec").exists():
        sys.exit(f"Error: No such container: {name}")
    return json.loads((STORE / name / "spec").read_text())


def variables(options):
    pairs = [word.partition("=") for word in options.get("--env", [])]
    return {k: v if is_given else os.environ[k] for k, is_given, v in pairs if v or k in os.environ}


def enter(name, options, command):
    spec, libc = load(name), ctypes.CDLL(None)
    assert libc.unshare(CLONE_NEWNS) == 0
    shares = [line[3:] for line in Path("/etc/machine/shares").read_text().splitlines()]
    mounts = [(STORE / name / own, f"/{own}") for own in ("home", "tmp")]
    mounts += [(share, share) for share in shares]
    mounts += [volume.split(":")[:2] for volume in spec.get("--volume", [])]
    for source, target in [(os.open(source, os.O_PATH), target) for source, target in mounts]:
        path = f"/proc/self/fd/{source}"
        os.makedirs(target if os.path.isdir(path) else os.path.dirname(target), exist_ok=True)
        if not os.path.exists(target):
            Path(target).touch()
        assert libc.mount(path.encode(), target.encode(), None, MS_BIND | MS_REC, None) == 0

    options = spec | options
    is_root = options.get("--user", [""])[-1].split(":")[0] in ("0", "root")
    env = json.loads(Path("/etc/machine/environment").read_text())
    env |= {"HOME": "/root" if is_root else HOME, "IN_CONTAINER": name}
    env |= variables(spec) | variables(options)
    os.chdir(options.get("--workdir", [HOME])[-1])
    if not is_root:
        os.setgroups([])
        os.setgid(USER_ID)
        os.setuid(USER_ID)
    os.execvpe(command[0], command, env)


def is_detached(options):
    return any(re.fullmatch("--detach|-[it]*d[it]*", option) for option in options)


def run(words):
    options, (image, *command) = parse(words)
    name = options.get("--name", [f"container{os.getpid()}"])[0]
    if (STORE / name).exists():
        if "--rm" not in load(name) or (RUNNING / name).exists():
            sys.exit(f'docker: Conflict. The container name "/{name}" is already in use.')
        shutil.rmtree(STORE / name)
    home = STORE / name / HOME[1:]
    home.mkdir(parents=True)
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    for path in (home, *home.iterdir()):
        os.chown(path, USER_ID, USER_ID)
    (STORE / name / "tmp").mkdir()
    (STORE / name / "tmp").chmod(0o1777)
    for source in [volume.split(":")[0] for volume in options.get("--volume", [])]:
        if not os.path.exists(source):
            os.makedirs(source)
    (STORE / name / "spec").write_text(json.dumps(options | {"image": image}))
    if not is_detached(options):
        enter(name, {}, options.get("--entrypoint", []) + command)
    start([name])


def start(words):
    load(words[-1])
    (RUNNING / words[-1]).touch()
    print(words[-1])


def execute(words):
    options, (name, *command) = parse(words)
    load(name)
    if not (RUNNING / name).exists():
        sys.exit(f"Error response from daemon: container {name} is not running")
    if is_detached(options):
        if os.fork():
            return
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    elif not any(re.fullmatch("--interactive|-[dt]*i[dt]*", option) for option in options):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    enter(name, options, command)


def stop(words):
    load(name := words[-1])
    (RUNNING / name).unlink(missing_ok=True)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"IN_CONTAINER={name}".encode() in (process / "environ").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)


def remove(words):
    stop(words)
    shutil.rmtree(STORE / words[-1])


def inspect(words):
    options, (name,) = parse(words)
    fields = {
        ".State.Running": str((RUNNING / name).exists()).lower(),
        ".Config.Image": load(name)["image"],
    }
    print(re.sub("{{ *(.*?) *}}", lambda field: fields[field[1]], options.get("--format", [""])[0]))


def list_containers(words):
    options, _ = parse(words)
    for path in (STORE if "--all" in options else RUNNING).iterdir():
        labels = {f"label={label}" for label in load(path.name).get("--label", [])}
        if {*options.get("--filter", [])} <= labels | {f"name={path.name}"}:
            print(path.name)


def main(verb, *words):
    for folder in (STORE, RUNNING):
        folder.mkdir(parents=True, exist_ok=True)
    with open("/var/log/docker.log", "a") as log:
        print(verb, *words, file=log)
    if verb == "container":
        verb, *words = words
    verbs = {
        "pull": lambda words: print(f"Status: Image is up to date for {words[-1]}"),
        "image": lambda _: None,
        "info": lambda _: print("Runtimes: runc", "nvidia" if shutil.which("nvidia-smi") else ""),
        "ps": list_containers,
        "version": lambda _: print("Version: made up"),
        "run": run,
        "start": start,
        "exec": execute,
        "stop": stop,
        "rm": remove,
        "inspect": inspect,
    }
    verbs[verb](list(words))


if __name__ == "__main__":
    main(*sys.argv[1:])
