"""Enough of an API server for thousands of pods, which run at once and print what they are told.

It speaks HTTP/1.1, so that each pod's log takes a connection of its own.
"""

import asyncio
import json
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.client import parse_headers
from io import BytesIO
from pathlib import Path
from typing import Any

RUNNING = {"phase": "Running", "containerStatuses": [{"name": "trial", "state": {"running": {}}}]}


def send_line(stream: asyncio.StreamWriter, line: str) -> None:
    if not stream.is_closing():
        stream.write(f"{len(line.encode()) + 1:x}\r\n{line}\n\r\n".encode())


class Server:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.pods: dict[str, Any] = {}
        self.watches: list[asyncio.StreamWriter] = []
        self.logs: dict[str, asyncio.StreamWriter] = {}

    def print_line(self, pod: str, line: str) -> None:
        """May be called from any thread."""
        stamped = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z {line}"
        self.loop.call_soon_threadsafe(lambda: send_line(self.logs[pod], stamped))

    def announce(self, kind: str, pod: Any) -> None:
        for watch in self.watches:
            send_line(watch, json.dumps({"type": kind, "object": pod}))

    def answer(self, method: str, path: str, body: bytes) -> Any:
        name = path.partition("?")[0].rpartition("/")[2]
        if method == "GET":
            items = list(self.pods.values()) if name == "pods" else []
            return {"metadata": {"resourceVersion": "1"}, "items": items}
        if method == "POST" and name == "pods":
            pod = json.loads(body) | {"status": RUNNING}
            pod["spec"]["nodeName"] = "node"
            self.pods[pod["metadata"]["name"]] = pod
            self.announce("ADDED", pod)
        elif method == "DELETE" and name in self.pods:
            self.announce("DELETED", self.pods.pop(name))
        return {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                first, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
                method, path, _ = first.decode().split()
                size = int(parse_headers(BytesIO(rest)).get("Content-Length", 0))
                if "watch=1" in path or "/log?" in path:
                    await self.stream(path, reader, writer)
                    break
                text = json.dumps(self.answer(method, path, await reader.readexactly(size)))
                writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(text)}\r\n\r\n".encode())
                writer.write(text.encode())
        writer.close()

    async def stream(
        self, path: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        if "/log?" in path:
            self.logs[path.split("/")[-2]] = writer
        elif "/pods?" in path:
            self.watches.append(writer)
        await reader.read()


@contextmanager
def serving(kubeconfig: Path) -> Iterator[Server]:
    """Writes the kubeconfig that leads to it."""
    files_max = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    server = Server()
    listener = server.loop.run_until_complete(
        asyncio.start_server(server.serve, "127.0.0.1", 0, backlog=4096)
    )
    cluster = {"server": f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"}
    config = {
        "current-context": "bench",
        "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
        "clusters": [{"name": "bench", "cluster": cluster}],
    }
    kubeconfig.write_text(json.dumps(config))
    thread = threading.Thread(target=server.loop.run_forever)
    thread.start()
    try:
        yield server
    finally:
        server.loop.call_soon_threadsafe(server.loop.stop)
        thread.join()
        listener.close()
        if connections := asyncio.all_tasks(server.loop):  # each ends, since its client is gone
            server.loop.run_until_complete(asyncio.wait(connections))
        server.loop.close()
