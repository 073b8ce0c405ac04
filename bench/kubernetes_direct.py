"""Runs pods with no tuner: kubernetes_direct.py KUBECONFIG IMAGE COUNT AT_ONCE SCRIPT.

It watches for each pod's end, sends the next, and then prints the log and deletes the pod.
"""

import http.client
import json
import ssl
import sys
from pathlib import Path
from typing import Any

PODS = "/api/v1/namespaces/default/pods"


class Client:
    """Keeps its connection."""

    def __init__(self, kubeconfig: Any) -> None:
        cluster = kubeconfig["clusters"][0]["cluster"]
        tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        host = cluster["server"].removeprefix("https://")
        self.connection = http.client.HTTPSConnection(host, context=tls)
        self.headers = {
            "Authorization": f"Bearer {kubeconfig['users'][0]['user']['token']}",
            "Content-Type": "application/json",
        }

    def ask(self, method: str, path: str, body: Any = None) -> http.client.HTTPResponse:
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
        reply = self.connection.getresponse()
        if reply.status >= 300:
            sys.exit(reply.read().decode())
        return reply


def main(kubeconfig: Any, image: str, count: int, at_once: int, script: str) -> None:
    client = Client(kubeconfig)
    container = {"name": "main", "image": image, "command": ["sh", "-c", script]}
    pod = {
        "metadata": {"generateName": "direct-", "labels": {"bench": "direct"}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    events = Client(kubeconfig).ask("GET", f"{PODS}?watch=1&labelSelector=bench")
    for _ in range(min(at_once, count)):
        client.ask("POST", PODS, pod).read()
    ended: set[str] = set()
    while len(ended) < count:
        seen = json.loads(events.readline())["object"]
        name = seen["metadata"]["name"]
        if seen["status"]["phase"] not in ("Succeeded", "Failed") or name in ended:
            continue
        ended.add(name)
        if len(ended) + at_once <= count:
            client.ask("POST", PODS, pod).read()
        print(client.ask("GET", f"{PODS}/{name}/log").read().decode(), end="")
        client.ask("DELETE", f"{PODS}/{name}").read()


if __name__ == "__main__":
    _, path, image, count, at_once, script = sys.argv
    main(json.loads(Path(path).read_text()), image, int(count), int(at_once), script)
