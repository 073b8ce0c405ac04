"""Sends a finished trial's folder to the scaler on the head, since its machine will be deleted."""

from __future__ import annotations

import http.client
import os
import time
from urllib.parse import quote

PIECE_BYTES = 8 << 20
PATIENCE_S = 900  # for a scaler that is being started again, or a disk that is being freed


def send_piece(head: http.client.HTTPConnection, target: str, piece: bytes) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            head.request("PUT", target, piece)
            reply = head.getresponse()
            trouble = reply.read().decode(errors="replace")
            if reply.status == 200:
                return
        except (OSError, http.client.HTTPException) as error:
            trouble = str(error)
            head.close()
        if time.monotonic() > deadline:
            raise TimeoutError(trouble)
        time.sleep(1)


def send_file(head: http.client.HTTPConnection, target: str, path: bytes) -> None:
    with open(path, "rb") as file:
        offset = 0
        while (piece := file.read(PIECE_BYTES)) or offset == 0:
            send_piece(head, f"{target}&at={offset}", piece)
            offset += PIECE_BYTES


def send_folder(folder: bytes, port: int, path: str) -> str:
    """Returns what went wrong, if anything. A link to a file arrives as a copy."""
    host = os.environ.get("RAY_ADDRESS", "127.0.0.1").rsplit(":", 1)[0]
    head = http.client.HTTPConnection(host, port, timeout=60)
    trouble = ""
    for parent, _, names in os.walk(folder):
        for file in filter(os.path.isfile, (os.path.join(parent, name) for name in names)):
            try:
                send_file(head, f"{path}&path={quote(os.path.relpath(file, folder))}", file)
            except TimeoutError as error:
                return str(error)
            except OSError as error:
                trouble = str(error)
    return trouble
