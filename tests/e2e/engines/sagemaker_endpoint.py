"""The one address of all the services: signatures, permissions, throttling and lost replies."""

import collections
import hashlib
import http.server
import threading
import time
import traceback
from xml.sax.saxutils import escape

from botocore import xform_name

from engines import sagemaker_s3
from engines.aws_endpoint import JSON, Handler, Key, as_json, check_signature, read_signature
from engines.sagemaker_account import ACCOUNT, REGION
from engines.sagemaker_model import SERVICES, Invalid, Refusal, check_reply, demand, read_request

ROLE_PATH = "/role-credentials"


class Endpoint(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, account):
        super().__init__(("127.0.0.1", 0), Handler)
        self.account, self.settings = account, account.settings
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.keys = {}
        self.role_key = self.new_key()
        self.calls = collections.Counter()  # by operation, once signed and allowed
        self.throttled = collections.Counter()
        self.needs = set()  # each permission that was needed, with its resource
        self.recent = collections.defaultdict(list)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.settings.is_down = True  # for connections that are still open
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that was killed is no news."""

    def new_key(self):
        key = Key()
        self.keys[key.id] = key
        return key

    def authenticate(self, call, service):
        signed = read_signature(call, service, REGION)
        key, is_s3 = self.keys.get(signed["key"]), service == "s3"
        if not key or call.headers["X-Amz-Security-Token"] != key.token:
            if is_s3:
                message = "The AWS Access Key Id you provided does not exist in our records."
                raise Refusal("InvalidAccessKeyId", message, 403)
            message = "The security token included in the request is invalid."
            raise Refusal("UnrecognizedClientException", message)
        if key.is_expired:
            if is_s3:
                raise Refusal("ExpiredToken", "The provided token has expired.")
            message = "The security token included in the request is expired"
            raise Refusal("ExpiredTokenException", message)

        if is_s3:
            hashes = (hashlib.sha256(call.body).hexdigest(), "UNSIGNED-PAYLOAD")
            demand(call.headers["X-Amz-Content-SHA256"] in hashes, "the body's hash is wrong")
        check_signature(call, self.url, signed, key)

    def authorize(self, permission, resource):
        self.needs.add((permission, resource))
        if permission in self.settings.denied:
            message = (
                f"User: arn:aws:iam::{ACCOUNT}:user/someone is not authorized to perform: "
                f"{permission} because no identity-based policy allows the {permission} action"
            )
            if permission.startswith("s3:"):
                raise Refusal("AccessDenied", message, 403)
            raise Refusal("AccessDeniedException", message)

    def resource_of(self, request):
        if name := request.get("TrainingJobName"):
            return f"{self.account.arn}:training-job/{name.lower()}"
        if group := request.get("logGroupName"):
            stream = request.get("logStreamName", "")
            return f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:{group}:log-stream:{stream}"
        return "*"

    def count(self, operation):
        with self.account.lock:
            now = time.monotonic()
            recent = self.recent[operation] = [t for t in self.recent[operation] if t > now - 1]
            if len(recent) >= self.settings.rates.get(operation, len(recent) + 1):
                self.throttled[operation] += 1
                if operation.startswith("s3:"):
                    raise Refusal("SlowDown", "Please reduce your request rate.", 503)
                is_quotas = operation == "ListServiceQuotas"
                code = "TooManyRequestsException" if is_quotas else "ThrottlingException"
                raise Refusal(code, "Rate exceeded")
            recent.append(now)
            self.calls[operation] += 1

    def loses_reply(self, operation):
        with self.account.lock:
            left = self.settings.lost_replies.get(operation, 0)
            if left:
                self.settings.lost_replies[operation] = left - 1
            return left > 0

    def serve_s3(self, call):
        self.authenticate(call, "s3")
        place = call.path.partition("?")[0].strip("/")
        key = place.partition("/")[2]
        reading = "s3:GetObject" if key else "s3:ListBucket"
        writing = {"PUT": "s3:PutObject", "POST": "s3:PutObject", "DELETE": "s3:DeleteObject"}
        permission = writing.get(call.command, reading)
        self.authorize(permission, f"arn:aws:s3:::{place}")
        self.count(permission)
        reply = sagemaker_s3.serve(call.command, call.path, call.headers, call.body)
        return None if self.loses_reply(permission) else reply

    def serve_json(self, call):
        prefix, _, operation = call.headers["X-Amz-Target"].partition(".")
        demand(prefix in SERVICES, f"there is no service {prefix}")
        demand((call.command, call.path) == ("POST", "/"), "calls are POSTed to /")
        demand(call.headers["Content-Type"] == JSON, f"calls are sent as {JSON}")
        model, service = SERVICES[prefix]
        self.authenticate(call, service)
        request = read_request(model, operation, call.body)
        resource = self.resource_of(request)
        self.authorize(f"{service}:{operation}", resource)
        if "RoleArn" in request:
            self.authorize("iam:PassRole", request["RoleArn"])
        if request.get("Tags"):
            self.authorize("sagemaker:AddTags", resource)
        self.count(operation)
        with self.account.lock:
            owner = self.account.logs if service == "logs" else self.account
            reply = getattr(owner, xform_name(operation))(request)
        check_reply(model, operation, reply)
        return None if self.loses_reply(operation) else as_json(200, reply)

    def answer(self, call):
        """The status, the headers and the body; or None to hang up."""
        if call.path == ROLE_PATH:
            return as_json(200, self.role_key.as_role)
        if self.settings.is_down:
            return None
        target = call.headers["X-Amz-Target"]
        try:
            return self.serve_json(call) if target else self.serve_s3(call)
        except Refusal as error:
            refusal = error
            if isinstance(error, Invalid):
                self.account.faults.append(f"{target or call.path}: {error}")
        except Exception:
            self.account.faults.append(traceback.format_exc())
            refusal = Refusal("InternalFailure", "", 500)
        if target:
            # SageMaker's own errors spell it as its model does.
            key = "Message" if refusal.code in ("ResourceInUse", "ResourceLimitExceeded") else ""
            body = {"__type": refusal.code, key or "message": refusal.message}
            return as_json(refusal.status, body)
        inner = f"<Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message>"
        body = f'<?xml version="1.0" encoding="UTF-8"?>\n<Error>{inner}</Error>'
        return refusal.status, {"Content-Type": "application/xml"}, body.encode()
