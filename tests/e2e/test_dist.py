"""The self-contained build, in an image that holds only glibc 2.28 and a static busybox."""

import http.server
import io
import json
import os
import re
import ssl
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest
from bare import HOST, NAME, SOURCE, Image
from gpus import Gpus
from support import require, sh

pytestmark = pytest.mark.heavy

CARRIED = f"opt/{NAME}/share/besom/certificates.pem"


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    archive = Path(os.environ.get("BESOM_DIST", "/nonexistent"), f"{NAME}.tar.gz")
    require(archive.exists(), "BESOM_DIST names no build; ./dev test all makes it with micromamba")
    folder = tmp_path_factory.mktemp("dist")
    output_of("tar", "-xf", archive, "-C", folder)
    return folder / NAME


@pytest.fixture
def image(besom, unpacked):
    return Image(besom, unpacked)


class Dashboard(http.server.BaseHTTPRequestHandler):
    """As much of Ray's as leads to an upload. It then refuses that, which ends the run."""

    def reply(self, status, value=None):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if "/nodes" in self.path:
            node = {"node_id": "n", "state": "ALIVE", "resources_total": {"CPU": 1}}
            self.reply(200, {"data": {"result": {"result": [node]}}})
        else:
            self.reply(404 if "/packages/" in self.path else 200, [])

    def do_PUT(self):
        self.server.uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(413)

    def log_message(self, *_):
        pass


@pytest.fixture
def dashboard(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = f"req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={HOST}"
    files = ["-keyout", key, "-out", certificate]
    output_of("openssl", *request.split(), "-addext", f"subjectAltName=DNS:{HOST}", *files)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Dashboard) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.uploads, server.certificate = [], certificate.read_text()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def try_upload(image, dashboard, **env):
    image.put("../work/données.sh", "echo loss=1\n")
    flags = f"--trials 1 -p x=1..9 --backend ray -o address=https://{HOST}:{dashboard.server_port}"
    return image.run(flags, ["sh", "données.sh"], status=None, **env).err


def test_gp_finds_a_minimum(besom, image):
    bowl = 'BEGIN { print "loss=" ({x} - 0.3) * ({x} - 0.3) + ({y} - 0.6) * ({y} - 0.6) }'
    image.run("--search gp --seed 1 --trials 30 -p x=0.0..1.0 -p y=0.0..1.0", ["awk", bowl])
    assert besom.status()["trials"]["done"] == 30
    assert besom("best --json").json["value"] < 1e-4  # by chance, once in a hundred


def test_trials_get_their_own_environment_and_besom_its_own_libraries(besom, image, unpacked):
    for library in (unpacked / "libexec/besom").iterdir():
        image.put(f"conda/{library.name}", "not what besom was built with")
    script = "env >env; grep Threads /proc/$PPID/status >keeper; echo loss={x}"
    given = {"LD_LIBRARY_PATH": "/conda", "OPENBLAS_NUM_THREADS": "8"}
    image.run("--trials 1 -p x=1..9", sh(script), **given)
    seen = dict(line.split("=", 1) for line in besom.lines("env"))
    assert given.items() <= seen.items()
    assert not [name for name, value in seen.items() if NAME in value or "SSL" in name]
    assert besom.lines("keeper") == ["Threads:\t1"]


def test_the_hosts_gpu_driver_is_loaded(besom, unpacked):
    """Outside the image, since the stand-in is built for this machine's glibc."""
    Gpus(besom, 1)
    run = [unpacked / "bin/besom", "run", "--minimize", "loss", "--gpus", "1", "--"]
    besom.spawn(*run, *sh("echo $CUDA_VISIBLE_DEVICES >got; echo loss=1")).wait()
    assert besom.lines("got")[0]


@pytest.mark.parametrize(
    "place",
    [
        "etc/ssl/certs/ca-certificates.crt",
        "etc/pki/tls/certs/ca-bundle.crt",
        "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "etc/ssl/ca-bundle.pem",
        "etc/ssl/cert.pem",
        CARRIED,
    ],
)
def test_code_is_uploaded_over_https(image, dashboard, place):
    image.put(place, dashboard.certificate)
    assert "the upload is too large" in try_upload(image, dashboard)
    assert zipfile.ZipFile(io.BytesIO(dashboard.uploads[0])).read("données.sh") == b"echo loss=1\n"


def test_ssl_cert_file_comes_first(image, dashboard):
    image.put("etc/ssl/cert.pem", (image.root / CARRIED).read_text())
    image.put("company.pem", dashboard.certificate)
    assert "the upload is too large" in try_upload(image, dashboard, SSL_CERT_FILE="/company.pem")


def test_a_stranger_gets_no_code(image, dashboard):
    assert re.search("self.signed certificate", try_upload(image, dashboard))
    assert not dashboard.uploads


def test_nothing_needs_a_newer_glibc_or_the_builders_folders(unpacked):
    folders = [b"\0" + bytes(SOURCE.resolve()) + b"/", bytes((SOURCE / ".venv/dist").resolve())]
    for path in [unpacked / "bin/besom", *(unpacked / "libexec/besom").iterdir()]:
        needs = output_of("objdump", "-p", path).partition("Version References")[2]
        for version in re.findall(r"GLIBC_(\S+)", needs):
            assert [int(part) for part in version.split(".")] <= [2, 28], path.name
        texts = path.read_bytes()
        assert not [folder for folder in folders if folder in texts], path.name


def test_the_vector_forms_of_exp_are_used(unpacked):
    symbols = output_of("objdump", "-T", unpacked / "bin/besom").split()
    assert {"_ZGVdN4v_exp", "_ZGVdN8v_expf"} <= set(symbols)


def test_licences_are_carried(unpacked):
    folder = unpacked / "share/besom/licenses"
    listed = set(re.findall(r"^(\S+) \S+ \(\S+\): ", (folder / "README").read_text(), re.M))
    assert {"libglib", "libcurl", "openssl", "openblas", "nlopt", "libstdcxx"} <= listed
    for name in listed - {"libsqlite"}:  # which is in the public domain
        assert (folder / f"{name}.txt").read_bytes()
    assert "d3-scale\n" in (d3 := (folder / "d3.txt").read_text()) and "Mike Bostock" in d3
