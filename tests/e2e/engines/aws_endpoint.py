"""What the stand-ins for AWS's services share: keys, signatures and serving."""

import dataclasses
import datetime
import http.server
import json
import re
import secrets

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from engines.sagemaker_model import Invalid, demand

JSON = "application/x-amz-json-1.1"
HOME_REGIONS = {"pricing": ["us-east-1", "eu-central-1", "ap-south-1"], "iam": ["us-east-1"]}
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>\w+)/\d{8}/(?P<region>[\w-]+)/(?P<service>\w+)"
    r"/aws4_request, ?SignedHeaders=(?P<headers>[\w;-]+), ?Signature=(?P<signature>\w+)"
)


@dataclasses.dataclass
class Key:
    id: str = dataclasses.field(default_factory=lambda: f"ASIA{secrets.token_hex(8).upper()}")
    secret: str = dataclasses.field(default_factory=lambda: secrets.token_hex(20))
    token: str = dataclasses.field(default_factory=lambda: secrets.token_hex(40))
    is_expired: bool = False

    @property
    def env(self):
        return {
            "AWS_ACCESS_KEY_ID": self.id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_SESSION_TOKEN": self.token,
        }

    @property
    def as_role(self):
        expiry = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)
        return {
            "AccessKeyId": self.id,
            "SecretAccessKey": self.secret,
            "Token": self.token,
            "Expiration": expiry.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }


def read_signature(call, service, region):
    signed = AUTHORIZATION.fullmatch(call.headers.get("Authorization", ""))
    demand(signed, "the request is not signed")
    demand(signed["service"] == service, f"a call to {service} is signed for {signed['service']}")
    regions = HOME_REGIONS.get(service, [region])
    demand(signed["region"] in regions, f"{service} is not served in {signed['region']}")
    return signed


def check_signature(call, url, signed, key):
    service = signed["service"]
    headers = {name: call.headers[name] for name in signed["headers"].split(";")}
    request = AWSRequest(call.command, url + call.path, headers, call.body)
    request.context["timestamp"] = call.headers["X-Amz-Date"]
    credentials = Credentials(key.id, key.secret)
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(credentials, service, signed["region"])
    text = signer.string_to_sign(request, signer.canonical_request(request))
    if signer.signature(text, request) != signed["signature"]:
        raise Invalid("the signature is wrong", "InvalidSignatureException")


def as_json(status, value):
    return status, {"Content-Type": JSON}, json.dumps(value).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        """The status, the headers and the body; or None to hang up."""
        return self.server.answer(self)

    def respond(self):
        size = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(size)
        reply = self.answer() if len(self.body) == size else None
        if not reply:
            self.close_connection = True
            return
        status, headers, body = reply
        if self.command != "HEAD":
            headers = headers | {"Content-Length": len(body)}
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
