"""A stand-in for Compute Engine, its metadata server and Google's login service.

Beyond what machines.py has: `project` (gce_project.py) holds the firewall's rules and the
templates, `calls` names each method that was called, and `fail` and `deny` spoil them.
"""

import contextlib
import http.server
import ipaddress
import itertools
import json
import secrets
import traceback
import urllib.parse

from engines import gce_schema
from engines.gce_project import NUMBER, PROJECT, REGION, ZONES, Project, Refusal, rule
from engines.machines import Cloud

LAPTOP = ipaddress.ip_address("198.51.100.7")  # as the firewall sees it
IMAGE = "projects/deeplearning-platform-release/global/images/family/common-cpu"
LOGIN = {"client_id": "id.example", "client_secret": "se+cret", "refresh_token": "1//re&fresh"}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def answer(self):
        body = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
        with self.server.cloud.lock:
            is_whole = len(body) == size  # unless the client was killed
            status, reply = self.server.cloud.answer(self, body.decode()) if is_whole else (0, "")
        if not status:
            self.close_connection = True
            return
        text = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


def error_reply(status, reason, message):
    errors = [{"message": message, "domain": "global", "reason": reason}]
    return status, {"error": {"code": status, "message": message, "errors": errors}}


def spans(entries):
    for entry in entries:
        if entry["IPProtocol"] in ("tcp", "all"):
            for ports in entry.get("ports", ["0-65535"]):
                yield int(ports.split("-")[0]), int(ports.split("-")[-1])


class Gce(Cloud):
    zones = ZONES
    reruns_script = True

    def __init__(self, folder, network=None):
        super().__init__(folder, network)
        gce_schema.routes()
        self.project = Project(self)
        self.calls, self.failures, self.denied = [], [], set()
        self.tokens = {}  # each with its source, and whether its scopes cover Compute Engine
        self.token_lasts_s = 3599
        self.endpoint, self.metadata = self.serve(Handler), self.serve(Handler)
        self.login = {"type": "authorized_user", "token_uri": f"http://{self.endpoint}/token"}
        (folder / "login.json").write_text(json.dumps(self.login | LOGIN))
        self.login |= LOGIN

    def provider(self):
        zones = ",".join(ZONES)
        return {"type": "gcp", "region": REGION, "availability_zone": zones, "project_id": PROJECT}

    def node_config(self, cpus=2, gpus=0, spot=False):
        disk = {"diskSizeGb": 50, "diskType": "pd-ssd", "sourceImage": IMAGE}
        config = {
            "machineType": f"n1-standard-{cpus}",
            "disks": [{"boot": True, "type": "PERSISTENT", "initializeParams": disk}],
        }
        if gpus:
            gpu = {"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": gpus}
            config["guestAccelerators"] = [gpu]
        return config | ({"scheduling": [{"provisioningModel": "SPOT"}]} if spot else {})

    def machine_env(self):
        return {
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": f"http://{self.endpoint}/compute/v1/",
            "GCE_METADATA_HOST": self.metadata,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def laptop_env(self):
        login = {"GOOGLE_APPLICATION_CREDENTIALS": str(self.folder / "login.json")}
        return self.machine_env() | login

    def admits(self, instance, port, address=LAPTOP, tags=()):
        """Whether the firewall lets TCP in from that address, or a machine with those tags."""
        own = set(instance.details.get("tags", {}).get("items", []))
        address = ipaddress.ip_address(address)

        def matches(each):
            ranges = map(ipaddress.ip_network, each.get("sourceRanges", []))
            ports = spans(each.get("allowed") or each["denied"])
            return (
                not each.get("disabled")
                and ("targetTags" not in each or own & set(each["targetTags"]))
                and (any(address in r for r in ranges) or {*tags} & {*each.get("sourceTags", [])})
                and any(first <= port <= last for first, last in ports)
            )

        ranks = [(r["priority"], "allowed" in r) for r in self.project.rules if matches(r)]
        return bool(ranks) and min(ranks)[1]

    def open_ports(self, instance):
        entries = [each.get("allowed") or each["denied"] for each in self.project.rules]
        edges = {edge for each in entries for a, b in spans(each) for edge in (a, b + 1)}
        pairs = itertools.pairwise(sorted(edges))
        address = "192.168.0.7" if self.reaches_private_ips else LAPTOP
        return [(a, b - 1) for a, b in pairs if self.admits(instance, a, address)]

    def open_to_world(self, first, last):
        """As an administrator might, for all machines of the network."""
        self.project.rules.append(rule(f"open-{first}", [f"{first}-{last}"]))

    def bystander(self, cluster=None):
        body = {
            "name": f"theirs-{len(self.launches)}",
            "machineType": f"zones/{ZONES[0]}/machineTypes/n1-standard-2",
            "disks": [{"boot": True}],
            "networkInterfaces": [{}],
            "labels": {"besom-cluster": cluster, "besom-role": "worker"} if cluster else {},
        }
        with self.lock:
            self.project.instances_insert(ZONES[0], body)
            return self.launches[-1]

    def leftovers(self):
        rules = [each["name"] for each in self.project.rules if each["name"].startswith("besom")]
        gone = [each for each in self.launches if each.state == "gone" and each.cluster]
        kept = [each for each in gone if not each.details["disks"][0].get("autoDelete")]
        return rules + [f"the disk of {each.id}" for each in kept]

    def reclaim(self, instance):
        """Only a machine that asks for it is deleted."""
        with self.lock:
            assert instance.is_spot
            instance.was_reclaimed = True
            action = instance.details["scheduling"].get("instanceTerminationAction")
            self.turn_off(instance, "gone" if action == "DELETE" else "stopped")

    def fail(self, status, reason, count=1):
        """The next calls, whatever they are."""
        self.failures += [(status, reason, f"Made to fail: {reason}")] * count

    def deny(self, method):
        """Such as "instances.insert"."""
        self.denied.add(method)

    def grant(self, source, may_compute=True):
        token = f"ya29.{secrets.token_hex(8)}"
        self.tokens[token] = (source, may_compute)
        return {"access_token": token, "expires_in": self.token_lasts_s, "token_type": "Bearer"}

    def answer(self, request, body):
        """A status and a reply. With no status, the connection is closed."""
        url = urllib.parse.urlsplit(request.path)
        try:
            if request.server.server_port == int(self.metadata.split(":")[1]):
                return self._tell_metadata(request, url.path)
            if url.path == "/token":
                if dict(urllib.parse.parse_qsl(body)) == LOGIN | {"grant_type": "refresh_token"}:
                    return 200, self.grant("login")
                return 400, {"error": "invalid_grant", "error_description": "Token was revoked."}
            return self._compute(request, url, json.loads(body) if body else None)
        except Refusal as refusal:
            return error_reply(refusal.status, refusal.reason, refusal.message)
        except gce_schema.Invalid as invalid:
            self.faults.append(f"{request.command} {request.path}: {invalid}")
            return error_reply(400, "invalid", str(invalid))
        except Exception:
            self.faults.append(traceback.format_exc())
            return error_reply(400, "invalid", "The stand-in does not model this request.")

    def _tell_metadata(self, request, path):
        self.calls.append("metadata")
        instance = self.caller(request.client_address[0])
        if request.headers["Metadata-Flavor"] != "Google" or not instance:
            return 403, "Missing Metadata-Flavor:Google header, or not asked by an instance."
        name = path.removeprefix("/computeMetadata/v1/instance/")
        accounts = instance.details.get("serviceAccounts")
        if name == "service-accounts/default/token" and accounts:
            scopes = {scope.split("/")[-1] for scope in accounts[0].get("scopes", [])}
            return 200, self.grant(instance.id, bool(scopes & {"cloud-platform", "compute"}))
        facts = {"name": instance.id, "zone": f"projects/{NUMBER}/zones/{instance.zone}"}
        return (200, facts[name]) if name in facts else (404, "Not found")

    def _compute(self, request, url, body):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            raise Refusal(401, "authError", "Request had invalid authentication credentials.")
        if not self.tokens[token][1]:
            raise Refusal(403, "insufficientPermissions", "Request had insufficient scopes.")
        path = urllib.parse.unquote(url.path).removeprefix("/compute/v1/")
        query = dict(urllib.parse.parse_qsl(url.query))
        method, parameters = gce_schema.read_request(request.command, path, query, body)
        name = method["id"].removeprefix("compute.")
        self.calls.append(name)
        if self.failures:
            raise Refusal(*self.failures.pop(0))
        if name in self.denied:
            raise Refusal(403, "forbidden", f"Required 'compute.{name}' permission for '{path}'")
        reply = self.project.call(name, parameters, body)
        gce_schema.check(reply, method["response"], f"the reply of {name}", False)
        return (None, None) if name == "instances.insert" and self.is_reply_lost() else (200, reply)
