"""Calls a cloud's provider, through tests/unit/fleet/provider_call.c.

provider = Provider(besom, cloud)         with the node types `cpu`, `gpu` and `spot`
provider.describe({"big": cloud.node_type(cpus=64)}, cluster_name="other")
provider.prepare(); machines = provider.launch("cpu", 3)["machines"]
provider("remove", machine=machines[0]); provider("list", verdict="unsure")["trouble"]
"""

import json
import os
import secrets
from pathlib import Path

from support import wait_until

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl made-up"


class Provider:
    """Each call is made by a new process, which knows only `setup`."""

    def __init__(self, besom, cloud):
        self.besom, self.cloud = cloud.attach(besom), cloud
        self.setup = {"facts": None, "public_key": KEY, "is_on_head": False}
        types = {"cpu": (4, 0, False), "gpu": (32, 16, False), "spot": (2, 0, True)}
        self.describe({name: cloud.node_type(*size) for name, size in types.items()})

    def describe(self, workers, **keys):
        self.besom.write("cluster.yaml", self.cloud.cluster_file(workers, **keys))

    def answers(self, *calls):
        program = Path(os.environ["BESOM"]).parent / "tests/unit/fleet/provider-call"
        self.besom.write("plan.json", json.dumps(self.setup | {"calls": calls}))
        return self.besom.spawn(program, "cluster.yaml", "plan.json").wait().json_lines

    def __call__(self, do, verdict="ok", **call):
        """The answer, whose verdict is checked unless that is None."""
        (answer,) = self.answers({"do": do} | call)
        assert verdict in (None, answer["verdict"]), answer["trouble"]
        return answer

    def prepare(self, verdict="ok"):
        self.setup["facts"] = self("survey")["facts"]
        answer = self("prepare", verdict)
        self.setup["facts"] = answer["facts"]
        return answer

    def order(self, type=None, count=1, **keys):
        """No type is the head."""
        usual = {"token": secrets.token_hex(8), "zone": self.cloud.zones[0], "script": "true\n"}
        return {"do": "launch", "type": type, "count": count} | usual | keys

    def launch(self, type=None, count=1, verdict="ok", **keys):
        return self(verdict=verdict, **self.order(type, count, **keys))

    def listed(self):
        """By id, the machines that are not going."""
        return {each["id"]: each for each in self("list")["machines"] if each["state"] != "going"}

    def await_states(self, *states):
        """Until the machines that are not going are in just these. Returns them."""

        def look():
            machines = list(self.listed().values())
            return sorted(each["state"] for each in machines) == sorted(states) and [machines]

        return wait_until(look, f"machines that are {states}")[0]
