"""Two ways to the API server: the socket file `api`, and a port that fails while `down` exists."""

import asyncio
import contextlib
from pathlib import Path

SERVER_PORT, RELAY_PORT = 6443, 6444
DOWN, IS_DOWN = Path("down"), Path("is-down")


async def copy(reader, writer):
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    writer.close()


async def relay(reader, writer):
    back, onward = await asyncio.open_connection("127.0.0.1", SERVER_PORT)
    await asyncio.gather(copy(reader, onward), copy(back, writer))


async def main():
    clients = set()

    async def relay_while_up(reader, writer):
        clients.add(writer)
        await relay(reader, writer)
        clients.discard(writer)

    await asyncio.start_unix_server(relay, "api", backlog=1000)
    while True:
        server = await asyncio.start_server(relay_while_up, "127.0.0.1", RELAY_PORT)
        IS_DOWN.unlink(missing_ok=True)
        while not DOWN.exists():
            await asyncio.sleep(0.05)
        server.close()
        for client in clients:
            client.transport.abort()
        IS_DOWN.touch()
        while DOWN.exists():
            await asyncio.sleep(0.05)


if __name__ == "__main__":
    asyncio.run(main())
