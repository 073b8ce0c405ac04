"""One instance of a job: its command as process 1, with an /opt/ml and a /tmp of its own."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

from support import proc_file

# No clean-up runs in a pytest that is killed, so the kernel must do it.
TETHER = ["setpriv", "--pdeathsig=KILL"]
UNSHARE = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
ENTER = 'mount --no-mtab --all --fstab "$1/fstab" && hostname "$2" && : >"$1/entered" && shift 2'


def files_in(folder):
    """The content of each, by its path from there. The job may be changing them."""
    files = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if path.is_file():
                    files[str(path.relative_to(folder))] = path.read_bytes()
    return files


def archive(folders):
    """What the folders hold, as one tar.gz; or None if that is nothing."""
    paths = [path for folder in folders if folder.is_dir() for path in folder.iterdir()]
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path in paths:
            tar.add(path, path.name)
    return packed.getvalue() if paths else None


class Container:
    def __init__(self, folder, host, request, s3):
        """Fills /opt/ml, and starts nothing."""
        self.folder, self.host, self.request, self.s3 = folder, host, request, s3
        self.ml = folder / "opt/ml"
        self.process = self.reader = None
        for name in ("input/config", "input/data", "model", "output/data"):
            (self.ml / name).mkdir(parents=True)
        count = request["ResourceConfig"]["InstanceCount"]
        self.hosts = [f"algo-{number}" for number in range(1, count + 1)]
        self.write_config()
        for channel in request.get("InputDataConfig", []):
            uri = channel["DataSource"]["S3DataSource"]["S3Uri"]
            s3.download(uri, self.ml / "input/data" / channel["ChannelName"])

        self.checkpoints, self.synced = None, {}
        if config := request.get("CheckpointConfig"):
            local = Path(config.get("LocalPath", "/opt/ml/checkpoints/"))
            assert local.parts[1] in ("opt", "tmp"), "only /opt and /tmp are a job's own here"
            self.checkpoints = folder / local.relative_to("/")
            self.checkpoint_uri = config["S3Uri"].rstrip("/") + "/"
            s3.download(self.checkpoint_uri, self.checkpoints)
            self.synced = files_in(self.checkpoints)

    def write_config(self):
        kind = self.request["ResourceConfig"]["InstanceType"]
        mode = self.request["AlgorithmSpecification"]["TrainingInputMode"]
        group = {"instance_group_name": "homogeneousCluster", "instance_type": kind}
        configs = {
            "hyperparameters": self.request.get("HyperParameters", {}),
            "resourceconfig": {
                "current_host": self.host,
                "current_instance_type": kind,
                "current_group_name": "homogeneousCluster",
                "hosts": self.hosts,
                "instance_groups": [group | {"hosts": self.hosts}],
                "network_interface_name": "lo",
            },
            "inputdataconfig": {
                channel["ChannelName"]: {
                    "TrainingInputMode": channel.get("InputMode", mode),
                    "S3DistributionType": "FullyReplicated",
                    "RecordWrapperType": "None",
                }
                for channel in self.request.get("InputDataConfig", [])
            },
        }
        for name, config in configs.items():
            text = json.dumps(config, separators=(",", ":"))
            (self.ml / f"input/config/{name}.json").write_text(text)

    def write_mounts(self):
        """Of this machine's /opt and /tmp, it keeps what holds the tests and their programs."""
        names = "".join(f"127.0.0.1 {name}\n" for name in ["localhost", *self.hosts])
        (self.folder / "hosts").write_text(names)
        (self.folder / "tmp").mkdir(exist_ok=True)
        needed = [self.folder, __file__, sys.prefix, sys.base_prefix, os.environ["BESOM"]]
        paths = [
            Path(form(path)) for path in needed for form in (os.path.abspath, os.path.realpath)
        ]
        kept = {Path(*path.parts[:3]) for path in paths if path.parts[1] in ("opt", "tmp")}
        mounts = [(self.folder / "hosts", "/etc/hosts", "bind")]
        for path in sorted(filter(Path.is_dir, kept)):
            inner = self.folder / path.relative_to("/")
            inner.mkdir(exist_ok=True)
            mounts.append((path, inner, "bind"))
        mounts += [(self.folder / name, f"/{name}", "rbind") for name in ("opt", "tmp")]
        lines = [f"{source} {target} none {how}\n" for source, target, how in mounts]
        (self.folder / "fstab").write_text("".join(lines))

    def start(self, env, write_line):
        """It lasts no longer than the thread that calls this."""
        algorithm = self.request["AlgorithmSpecification"]
        command = algorithm.get("ContainerEntrypoint", []) + algorithm.get("ContainerArguments", [])
        self.write_mounts()
        home = self.folder / "home"
        home.mkdir()
        enter = ["sh", "-c", f'{ENTER} && exec "$@"', "sh", self.folder, self.host]
        self.process = subprocess.Popen(
            [*TETHER, *UNSHARE, *enter, *(command or ["train"])],
            cwd=home,
            env={"HOME": str(home), "HOSTNAME": self.host} | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

        def read():
            with self.process.stdout as output:
                for line in output:
                    write_line(line.removesuffix(b"\n"))

        self.reader = threading.Thread(target=read, daemon=True)
        self.reader.start()

    @property
    def has_entered(self):
        return (self.folder / "entered").exists()

    @property
    def status(self):
        """None while it runs."""
        status = self.process.poll()
        return status if status is None or status >= 0 else 128 - status

    def terminate(self):
        """Signals process 1 alone, which is not even ended by it unless it has a handler."""
        if self.status is None:
            pid = self.process.pid
            for child in proc_file(pid, f"task/{pid}/children").split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(child), signal.SIGTERM)

    def end(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.reader.join()

    def failure(self):
        path = self.ml / "output/failure"
        return path.read_text(errors="replace")[:900] if path.is_file() else ""

    def sync_checkpoints(self):
        if self.checkpoints:
            files = files_in(self.checkpoints)
            for name, content in files.items() - self.synced.items():
                self.s3.put(self.checkpoint_uri + name, content)
            for name in self.synced.keys() - files.keys():
                self.s3.delete(self.checkpoint_uri + name)
            self.synced = files
