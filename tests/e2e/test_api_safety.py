"""The server on a machine that has other users, and in a browser that has other sites open."""

import contextlib
import fcntl
import os
import signal
import socket

import pytest
from api import Api
from support import PATIENCE_S, proc_file, sh

LIST = "/api/experiments"


def test_it_listens_on_loopback_with_a_token_of_its_own(besom, api):
    other = Api.start(besom)
    other.close()
    assert api.address[0] == "127.0.0.1"
    assert len(api.token) >= 32 and api.token != other.token
    seen = proc_file(api.process.pid, "cmdline") + proc_file(api.process.pid, "environ")
    assert api.token.encode() not in seen


def test_a_signal_is_heeded_as_soon_as_the_link_is_given(besom):
    """A full pipe holds it at the very moment of printing the link."""
    reading, writing = os.pipe()
    with open(reading, "rb") as link:
        size = os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
        server = besom.start("ui --port 0", stdout=writing)
        os.close(writing)
        server.await_err("serving")
        server.popen.terminate()
        link.read(size)
        server.wait(128 + signal.SIGTERM)
        assert b"token=" in link.read()


def test_nothing_is_told_without_the_token(besom, api):
    besom.run("--name private --trials 1 -p x=1", sh("echo loss=1"))
    for given in (None, "Bearer ", f"Bearer {api.token[:-1]}", f"Basic {api.token}", api.token):
        for method, path in [
            ("GET", LIST),
            ("GET", f"{LIST}/privat"),
            ("POST", f"{LIST}/private/stop"),
        ]:
            response = api.send(method, f"{path}?token={api.token}", Authorization=given)
            assert response.status == 401 and "private" not in response.text
    page = api.send("GET", "/", Authorization=None)
    assert page.status == 200 and api.token not in page.text and "default-src 'none'" in page.text
    assert page.headers["X-Frame-Options"] == "DENY"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9999", "Origin": "http://localhost:9999"}, 200),  # through a tunnel
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "Proxy.example"}, 200),
        ({"Origin": "https://proxy.example"}, 200),
        ({"Host": "evil.example"}, 403),
        ({"Host": "localhost.evil.example", "Origin": "http://localhost.evil.example"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),  # another user's page on this machine
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(besom, headers, status):
    with contextlib.closing(Api.start(besom, "--port 0 --allow-host proxy.example")) as api:
        responses = [api.send("GET", path, **headers) for path in ("/", LIST)]
    assert [response.status for response in responses] == [status, status]
    assert "Access-Control-Allow-Origin" not in responses[1].headers


def test_no_name_leads_out_of_the_home(besom, api):
    besom.but(BESOM_HOME=str(besom.folder)).run("--name out --trials 1 -p x=1", sh("echo loss=1"))
    besom.run("--name in --trials 1 -p x=1", sh("echo loss=1"))
    outside = str(besom.folder / "out")
    for name in (
        "../out",
        "..%2Fout",
        "%2e%2e",
        "in%00",
        "in/../../out",
        outside,
        outside.replace("/", "%2f"),
    ):
        assert api.send("GET", f"{LIST}/{name}").status == 404, name


@pytest.mark.parametrize("linked", ["trials/1/output.log", "trials/1"])
def test_a_link_in_place_of_a_log_is_not_followed(besom, api, linked):
    besom.run("--name a --trials 1 -p x=1", sh("echo loss=1"))
    path = besom.folder / "besom-runs/a" / linked
    path.rename(besom.folder / "outside")
    path.symlink_to(besom.folder / "outside")
    assert "link" in api.get("a/trials/1/log", status=403)["error"]


def test_a_large_request_is_refused_before_it_has_come(api):
    with socket.create_connection(api.address) as client:
        client.sendall(
            b"POST /api/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"
        )
        assert b" 413 " in client.recv(100)


@pytest.mark.parametrize(
    "start",
    [
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 400,  # whose replies it never reads
        b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n",
    ],
    ids=["behind-replies", "chunk-size"],
)
def test_a_client_that_sends_without_end_is_cut_off(api, start):
    with socket.create_connection(api.address, PATIENCE_S) as client:
        with pytest.raises(ConnectionError):
            client.sendall(start + b"0" * (64 << 20))
        assert api.get()["experiments"] == []


def test_a_deeply_nested_body_is_refused(besom, api):
    besom.run("--name a --trials 1 -p x=1", sh("echo loss=1"))
    assert api.send("POST", f"{LIST}/a/queue", "[" * 50000).status == 400


def test_slow_and_vanished_clients_hold_up_nobody(besom, api):
    besom.run("--name a --trials 1 -p x=1", sh("seq 200000; echo loss=1"))
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {api.token}\r\n\r\n"
    with contextlib.ExitStack() as stack:

        def connect(text):
            client = stack.enter_context(socket.create_connection(api.address))
            client.sendall(text.encode())
            return client

        for _ in range(100):
            connect("GET / HT")
        for _ in range(8):
            connect(f"GET {LIST}/a/trials/1/log {head}" * 40)  # and never reads
            connect(f"GET {LIST}/a/changes?since=9999&wait=1 {head}").close()
        assert len(api.get("a/changes?wait=1")["trials"]) == 1


def test_a_port_that_is_taken_is_named(besom, api):
    assert "choose another --port" in besom(f"ui --port {api.address[1]}", status=2).err
    assert "--port" in besom("ui --port 70000", status=2).err
