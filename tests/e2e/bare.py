"""An image that holds only glibc 2.28 and a static busybox."""

import os
import shlex
import shutil
from pathlib import Path

from namespaces import require_namespaces
from support import require, sh

NAME = "besom-linux-x86_64"
SOURCE = Path(__file__).parents[2]
CONDA = SOURCE / ".venv/dist/env"
SYSROOT = CONDA / "x86_64-conda-linux-gnu/sysroot"
HOST = "dashboard.test"  # known to the image's /etc/hosts alone


class Image:
    """The folder `unpacked` is its /opt/NAME, and the test's working folder is its /work."""

    def __init__(self, besom, unpacked):
        require_namespaces()
        require(Path("/bin/busybox").exists(), "busybox-static must be installed")
        self.root = besom.root / "image"
        for part in ("lib64", "usr/lib/locale/C.utf8"):
            shutil.copytree(SYSROOT / part, self.root / part, symlinks=True)
        shutil.copytree(unpacked, self.root / "opt" / NAME, copy_function=os.link)
        for name in ("bin", "dev", "proc", "tmp", "work"):
            (self.root / name).mkdir()
        shutil.copy("/bin/busybox", self.root / "bin")
        for name in ("sh", "env", "awk", "grep"):
            (self.root / "bin" / name).symlink_to("busybox")
        self.put("etc/nsswitch.conf", "hosts: files\n")
        self.put("etc/hosts", f"127.0.0.1 {HOST}\n")
        enter = f"""cd {shlex.quote(str(self.root))} && mount --rbind /dev dev &&
            mount --rbind /proc proc && mount --bind {shlex.quote(str(besom.folder))} work &&
            exec unshare --root=. --wd=/work /bin/env PATH=/bin HOME=/work "$@"
        """
        self.besom = besom.but(under=["unshare", "-Urm", *sh(enter)])

    def put(self, path, text):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to what all tests share
        path.write_text(text)

    def run(self, flags, command, *, status=0, **env):
        settings = [f"{name}={value}" for name, value in env.items()]
        line = f"/opt/{NAME}/bin/besom run --minimize loss -j 1 {flags} --"
        return self.besom.spawn(*settings, *line.split(), *command).wait(status)
