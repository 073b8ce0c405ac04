"""The limits on cluster files, uploads, kubeconfigs, the API and event files, under the same caps.

What is far past a limit is a sparse file, which besom must not read whole.
"""

import contextlib
import http.server
import json
import os
import select
import signal
import socket
import sqlite3
import struct
import threading

import pytest
from api import Api
from huge import make_huge
from support import FOREVER, PATIENCE_S, column, sh
from test_boot import make_scripts
from test_limits import capped, each, filled
from test_tensorboard import LATER, RECORD

pytestmark = pytest.mark.heavy

MB = 1 << 20
VAST = 100 << 30
ENTRIES_MAX = 100_000
# Packing the most that the largest uploads may hold takes long.
MEETS_LARGE = bool(os.environ.get("BESOM_LARGE_LIMITS"))
SAGEMAKER = (
    "--backend sagemaker --image i -o role=arn:aws:iam::123456789012:role/r -o s3=s3://bucket "
    "-o instance_type=ml.m5.large"
)


@pytest.fixture
def besom(besom):
    return capped(besom, 1024, 20)


def resize(path, size):
    path.parent.mkdir(exist_ok=True)
    path.touch()
    os.truncate(path, size)


def kubeconfig(url):
    return f"""current-context: c
contexts: [{{name: c, context: {{cluster: c}}}}]
clusters: [{{name: c, cluster: {{server: "{url}"}}}}]
"""


@pytest.fixture
def engine(besom):
    """Stands where each engine would, and turns every request away. A run whose files are within
    the limits gets so far as to make one."""
    heard = []

    class Refuser(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(403)

        do_POST = do_PUT = do_HEAD = do_DELETE = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.config = besom.root / "kubeconfig"
        server.config.write_text(kubeconfig(server.url))
        flags = {
            "kubernetes": "--backend kubernetes --image i",
            "ray": f"--backend ray -o address={server.url}",
            "sagemaker": SAGEMAKER,
        }
        sender = besom.but(
            KUBECONFIG=str(server.config),
            AWS_ENDPOINT_URL=server.url,
            AWS_REGION="us-east-1",
            AWS_ACCESS_KEY_ID="id",
            AWS_SECRET_ACCESS_KEY="secret",
            AWS_EC2_METADATA_DISABLED="true",
        )
        (besom.folder / "code").mkdir()

        def run(backend, status):
            heard.clear()
            return sender.run(f"{flags[backend]} --code code", ["true"], status=status).err

        def assert_tried(backend):
            err = run(backend, None)
            assert heard, err

        def refusal(backend):
            err = run(backend, 2)
            assert not heard
            return err

        server.assert_tried, server.refusal = assert_tried, refusal
        yield server
        server.shutdown()


def test_workers_and_resources_of_a_cluster(besom):
    def own(count):
        return {"InstanceType": "a", "resources": {f"r{i}": 1 for i in range(count)}}

    make_scripts(besom, max_workers=100_000, worker_nodes=own(9))
    for count in (100_001, 9**30):
        assert "100000" in make_scripts(besom, max_workers=count, status=2).err
    for count in (10, 500):
        assert "9 custom" in make_scripts(besom, worker_nodes=own(count), status=2).err


def test_bytes_of_all_mounts(besom):
    mounts = {"/one": "one", "/two": "two"}
    resize(besom.folder / "one/data", MB)
    for size in (511 * MB + 1, VAST):
        resize(besom.folder / "two/data", size)
        assert "512 MB in all" in make_scripts(besom, file_mounts=mounts, status=2).err
    resize(besom.folder / "two/data", 511 * MB)
    make_scripts(besom, file_mounts=mounts)


def test_files_of_a_mount_and_of_an_upload(besom, engine):
    code = besom.folder / "code"
    for number in range(ENTRIES_MAX + 1):  # links are far quicker to make than files
        if number % 10_000 == 0:
            resize(first := code / str(number), 0)
        else:
            os.link(first, f"{code}/{number}")
    mounts = {"/code": "code"}
    assert "100000 files a mount" in make_scripts(besom, file_mounts=mounts, status=2).err
    assert "over 100000 files" in engine.refusal("ray")
    if MEETS_LARGE:
        first.unlink()
        make_scripts(besom, file_mounts=mounts)
        engine.assert_tried("ray")


@pytest.mark.parametrize(("backend", "megabytes"), [("ray", 100), ("sagemaker", 500)])
def test_bytes_of_an_upload(besom, engine, backend, megabytes):
    for size in (megabytes * MB + 1, VAST):
        resize(besom.folder / "code/data", size)
        assert f"may take {megabytes} MB" in engine.refusal(backend)
    if MEETS_LARGE or backend == "ray":
        resize(besom.folder / "code/data", megabytes * MB)
        engine.assert_tried(backend)


def test_compressed_bytes_of_an_upload(besom, engine):
    data = besom.folder / "code/data"
    data.write_bytes(os.urandom(16 * MB))
    assert "may take 16 MB" in engine.refusal("kubernetes")
    resize(data, 16 * MB - (16 << 10))  # gzip adds a little to noise
    engine.assert_tried("kubernetes")
    resize(data, VAST)
    assert "may take 16 MB" in engine.refusal("kubernetes")


def test_bytes_of_patterns(besom, engine):
    patterns = besom.folder / "code/.gitignore"
    patterns.write_text(filled(MB, "data\n", "**/a*[0-9]" * 100 + "\n"))
    resize(besom.folder / "code/data", VAST)
    engine.assert_tried("ray")
    for size in (MB + 1, VAST):
        resize(patterns, size)
        assert ".gitignore is over 1 MB" in engine.refusal("ray")


def test_bytes_of_a_kubeconfig(engine):
    engine.config.write_text(filled(MB, kubeconfig(engine.url)))
    engine.assert_tried("kubernetes")
    for size in (MB + 1, 2 << 30):
        resize(engine.config, size)
        assert "kubeconfig: larger than 1 MB" in engine.refusal("kubernetes")


def test_requests_and_replies_of_the_api(besom):
    make_huge(besom)
    resize(besom.folder / "besom-runs/huge/trials/1/output.log", VAST)
    with contextlib.closing(Api.start(besom)) as api:

        def get(route):  # checking so much against the schema would take long
            return json.loads(api.send("GET", f"/api/experiments/huge/{route}").text)

        assert len(get("trials")["trials"]) == 1000
        assert len(get("trials?limit=20000")["trials"]) == 20_000
        for limit in (20_001, 10**30):
            assert "20000" in api.get(f"huge/trials?limit={limit}", status=400)["error"]
        changes = get("changes")
        assert (len(changes["trials"]), changes["more"]) == (20_000, True)

        assert len(get(f"curves?trials=1{each(499, ',1')}")["curves"]) == 500
        for count in (500, 10_000):
            assert "up to 500" in get(f"curves?trials=1{each(count, ',1')}")["error"]

        log = get("trials/1/log")
        assert log["skipped"] and len(log["text"]) == 256 << 10

        path = "/api/experiments/huge/stop"
        assert api.send("POST", path, "{}".ljust(60 << 10)).status == 409
        for size in ((60 << 10) + 1, VAST):
            with socket.create_connection(api.address) as client:
                head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n"
                client.sendall(head.encode())
                assert b" 413 " in client.recv(100)


def test_a_part_of_an_experiment_with_many_parameters(besom):
    make_huge(besom, n_params=40)
    with contextlib.closing(sqlite3.connect(besom.folder / "besom-runs/huge/results.db")) as db, db:
        db.execute("UPDATE trials SET state = 'waiting', value = NULL WHERE id / 10000 = 1")
    with contextlib.closing(Api.start(besom)) as api:
        reply = json.loads(api.send("GET", "/api/experiments/huge/changes?part=1").text)
    older = [trial["state"] for trial in reply["trials"] if trial["id"] < 50_000]
    assert (reply["part"], older.count("done"), older.count("waiting")) == (50_000, 500, 5000)


def test_the_api_bounds_what_waits(besom):
    tuner = besom.start_run("--name a --repeats 150 --trials 150", sh(f": {{seed}}; {FOREVER}"))
    besom.await_trials(running=1, waiting=149)
    with contextlib.closing(Api.start(besom)) as api, contextlib.ExitStack() as stack:
        capacity = api.get("a/capacity")
        assert (len(capacity["waits"]), capacity["waiting"]) == (100, 149)

        os.kill(tuner.pid, signal.SIGSTOP)  # so that requests pile up
        head = "GET /api/experiments/a/capacity HTTP/1.1\r\nHost: localhost\r\n"
        clients = [stack.enter_context(socket.create_connection(api.address)) for _ in range(300)]
        for client in clients:
            client.sendall(f"{head}Authorization: Bearer {api.token}\r\n\r\n".encode())
        answered, _, _ = select.select(clients, [], [], PATIENCE_S)
        tuner.kill()
        assert b" 503 " in answered[0].recv(100)


def with_checksum(data):
    """CRC-32C, masked as event files have it."""
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ 0x82F63B78 * (entry & 1) for entry in table]
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ table[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def as_last_file(folder, count):
    for number in range(2, count):
        os.link(folder / "a.tfevents.1", folder / f"b.tfevents.{number}")
    (folder / "z.tfevents.1").write_bytes(LATER)


def in_deepest_folder(folder, depth):
    """Each has the name of the first file's, so that its tags are the same."""
    folder = folder.joinpath(*[folder.name] * (depth - 1))
    folder.mkdir(parents=True)
    (folder / "z.tfevents.1").write_bytes(LATER)


def in_large_record(folder, size):
    path = folder / "z.tfevents.1"
    path.write_bytes(with_checksum(struct.pack("<Q", size)))
    if size > MB:
        resize(path, size + 16)
        return
    with path.open("ab") as file:  # two zeros are a field that no reader knows
        file.write(with_checksum((b"\x08\x80\x01" + LATER[12:29]).ljust(size, b"\0")))


# Where the later of two values is put, the most that works, and far more.
EVENT_LIMITS = {
    "files": (as_last_file, 1024, 10_000),
    "depth": (in_deepest_folder, 8, 500),
    "record": (in_large_record, 256 << 10, (4 << 30) - 1),
}


@pytest.mark.parametrize("name", EVENT_LIMITS)
def test_events_count_up_to_a_limit(besom, name):
    put_later, most, far_more = EVENT_LIMITS[name]
    for trial, size in enumerate((most, most + 1, far_more), 1):
        folder = besom.folder / f"{trial}/logs"
        folder.mkdir(parents=True)
        (folder / "a.tfevents.1").write_bytes(RECORD)
        put_later(folder, size)
    besom.run("--tensorboard {trial_dir} -p x=1..3", sh("mv {trial}/logs {trial_dir} # {x}"))
    assert column(besom.trials(), "value") == [0.25, 0.5, 0.5]
    is_told = ["only 1024 of the event files" in besom(f"logs {n}").out for n in (1, 2)]
    assert is_told == [False, name == "files"]
