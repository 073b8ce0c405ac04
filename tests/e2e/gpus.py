"""Stand-in GPUs. The top of tests/nvml/standin.c lists the keys that describe them.

gpus = Gpus(besom, 2, total="24G")           from here on `besom` sees them
gpus.occupy(1, pid=4242, bytes="20G"); gpus.vacate(1, pid=4242)
gpus.set(0, error=LOST)
besom.run("--trials 3", sh(f"{allocate('6G')}; echo loss=1"))
"""

import os
import uuid

from support import column, wait_until

LOST, NO_PERMISSION, VERSION_MISMATCH = 15, 4, 18  # for `error`
PROHIBITED, EXCLUSIVE = 2, 3  # for `mode`


def allocate(size):
    """Shell that holds `size` on each of the trial's GPUs until the shell ends."""
    return (
        'for gpu in $(echo "$CUDA_VISIBLE_DEVICES" | tr , " "); do'
        ' case $gpu in *-*) gpu=$(grep -lw "uuid=$gpu" "$NVML_STANDIN_STATE"/gpu-*);;'
        ' *) gpu="$NVML_STANDIN_STATE/gpu-$gpu";; esac;'
        f' echo bytes={size} >"$gpu-pid-$$"; done'
    )


class Gpus:
    def __init__(self, besom, count, **keys):
        self.folder = besom.root / "gpus"
        self.folder.mkdir()
        self.keys = {}
        for gpu in range(count):
            self.set(gpu, **keys)
        del besom.env["CUDA_VISIBLE_DEVICES"]
        besom.env["LD_LIBRARY_PATH"] = os.environ["BESOM_NVML_STANDIN"]
        besom.env["NVML_STANDIN_STATE"] = str(self.folder)

    def set(self, gpu, **keys):
        """Changes or adds a GPU, or a slice such as "1.0"."""
        # Locks are machine-wide, so no two tests may share a UUID.
        new = {"uuid": f"{'MIG' if '.' in str(gpu) else 'GPU'}-{uuid.uuid4()}"}
        self.keys[str(gpu)] = self.keys.get(str(gpu), new) | keys
        self._write(f"gpu-{gpu}", self.keys[str(gpu)])

    def uuid(self, gpu):
        return self.keys[str(gpu)]["uuid"]

    def occupy(self, gpu, *, pid, **keys):
        """Puts someone else's process there, until `vacate`."""
        self._write(f"gpu-{gpu}-pid-{pid}", {"stays": 1} | keys)

    def vacate(self, gpu, *, pid):
        (self.folder / f"gpu-{gpu}-pid-{pid}").unlink()

    def set_driver(self, **keys):
        self._write("driver", keys)

    def _write(self, name, keys):
        draft = self.folder / ".draft"
        draft.write_text(" ".join(f"{key}={value}" for key, value in keys.items()) + "\n")
        draft.replace(self.folder / name)


def gpu_states(besom, name=""):
    return column(besom(f"gpu --json {name}").json_lines, "state")


def await_gpu_states(besom, *states):
    wait_until(lambda: gpu_states(besom) == list(states), f"the GPUs to be {states}")
