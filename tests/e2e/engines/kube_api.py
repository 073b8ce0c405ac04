"""The API server as its administrator sees it, through a socket file that any network can reach."""

import http.client
import json
import socket
import ssl
from pathlib import Path


class Api:
    def __init__(self, folder: Path):
        self.folder = folder
        self.tls = ssl.create_default_context(cafile=folder / "pki/apiserver.crt")

    def open(self, method, path, body=None):
        plain = socket.socket(socket.AF_UNIX)
        plain.connect(str(self.folder / "api"))
        connection = http.client.HTTPConnection("kubernetes")
        connection.sock = self.tls.wrap_socket(plain, server_hostname="kubernetes")
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": "Bearer admin", "Content-Type": f"application/{kind}"}
        whole = path if path.startswith("/") else f"/api/v1/{path}"
        connection.request(
            method, whole, body and json.dumps(body), headers | {"Connection": "close"}
        )
        return connection.getresponse()

    def __call__(self, method, path, body=None):
        """None if there is no such object."""
        with self.open(method, path, body) as reply:
            text = reply.read()
        assert reply.status < 300 or reply.status == 404, text
        return None if reply.status == 404 else json.loads(text)

    def items(self, path):
        return self("GET", path)["items"]

    def watch(self, path):
        """Yields (type, object), beginning with all that exist. `path` has a query."""
        version = ""
        while True:
            with self.open("GET", f"{path}&watch=1&resourceVersion={version}") as reply:
                for event in map(json.loads, reply):
                    version = event["object"]["metadata"].get("resourceVersion", "")
                    if event["type"] != "ERROR":
                        yield event["type"], event["object"]
