"""A stand-in for EC2, IAM, Pricing and the instance metadata service. See machines.py for its use.

A request that breaks the API's rules fails the test. The laptop has just the policy in docs/ec2.md,
and a machine that of its role. It follows AWS's API models; no live service has checked it.
"""

import collections
import functools
import json
import re
import secrets
import time
import traceback
from pathlib import Path

from botocore import xform_name

from engines import ec2_wire
from engines.aws_endpoint import Handler, Key, as_json, check_signature, read_signature
from engines.ec2_iam import ACCOUNT, REGION, Iam, allows, as_tags, tags_of
from engines.ec2_instances import CLUSTER_TAG, Instances, instance_tags
from engines.ec2_region import IMAGE, ZONES, Region
from engines.machines import Cloud
from engines.sagemaker_model import Invalid, Refusal, check_reply, demand, read_request

LAPTOP_ADDRESS = "198.51.100.7"
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"


@functools.cache
def documented_policy():
    text = (Path(__file__).parents[3] / "docs/ec2.md").read_text()
    return json.loads(re.search(r"```json\n(.*?)```", text, re.S)[1])


def arn(kind, id="*"):
    return f"arn:aws:ec2:{REGION}:{ACCOUNT}:{kind}/{id}"


def tag_context(kind, tags):
    return {f"aws:{kind}Tag/{key}": value for key, value in tags.items()}


class Ec2Handler(Handler):
    def answer(self):
        cloud = self.server.cloud
        with cloud.lock:
            is_metadata = self.path.startswith("/latest/")
            return cloud.answer_machine(self) if is_metadata else cloud.answer(self)


class Ec2(Cloud):
    zones = ZONES

    def __init__(self, folder, network=None):
        super().__init__(folder, network)
        self.spread_delay_s = 0.3  # until a new instance, security group or profile can be used
        self.unoffered = set()  # each an instance type and a zone
        self.granted, self.denied = set(), set()  # to the laptop, such as "iam:CreateRole"
        self.calls = []  # the operation of each request that was allowed
        self.lost = collections.Counter()  # how many of an operation's next replies are lost
        self.throttled = collections.Counter()  # and how many of its next requests are refused
        self.changes_left = float("inf")  # after which they are refused, as if the client had died
        self.iam, self.region = Iam(), Region(self)
        self.instances = Instances(self)
        self.key = Key()
        self._keys = {self.key.id: (self.key, None)}  # each with its role's name
        self._sessions = {}  # the instance of each token of the metadata service
        self.url = f"http://{self.serve(Ec2Handler)}"

    def provider(self):
        return {"type": "aws", "region": REGION, "availability_zone": ",".join(ZONES)}

    def node_config(self, cpus=2, gpus=0, spot=False):
        market = {"InstanceMarketOptions": {"MarketType": "spot"}} if spot else {}
        return {"InstanceType": f"cpus{cpus}.gpus{gpus}", "ImageId": IMAGE} | market

    def laptop_env(self):
        return {"AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_DISABLED": "true"} | self.key.env

    def machine_env(self):
        return {"AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url}

    def open_ports(self, instance):
        return sorted(set(self.region.open_ports(instance.details["groups"], LAPTOP_ADDRESS)))

    def bystander(self, cluster=None):
        tags = {CLUSTER_TAG: cluster, "besom-role": "worker"} if cluster else {"Name": "other"}
        request = self.node_config() | {
            "SubnetId": next(iter(self.region.subnets)),
            "TagSpecifications": [{"ResourceType": "instance", "Tags": as_tags(tags)}],
        }
        with self.lock:
            instance = self.instances.new_instance(request)
            instance.launched -= max(self.listing_delay_s, self.spread_delay_s)
            return self.launch(instance)

    def leftovers(self):
        groups = [self.region.groups.get(id) for id in self.region.group_times]
        names = [group["GroupName"] for group in groups if group]
        for table in (self.iam.roles, self.iam.profiles):
            names += [each["Arn"] for each in table.values() if each["Path"] != "/"]
        return names

    def state_of(self, instance):
        """By EC2's names."""
        return self.instances.state(instance)

    def turn_off(self, instance, state):
        instance.details["ended"] = time.time()
        super().turn_off(instance, state)

    def answer_machine(self, call):
        """IMDSv2."""
        instance = self.caller(call.client_address[0])
        if (call.command, call.path) == ("PUT", "/latest/api/token"):
            if not instance or not call.headers["X-aws-ec2-metadata-token-ttl-seconds"]:
                return 400, {}, b""
            token = secrets.token_urlsafe()
            self._sessions[token] = instance
            return 200, {}, token.encode()
        if not instance or self._sessions.get(call.headers["X-aws-ec2-metadata-token"]) != instance:
            return 401, {}, b""
        role = instance.details["role"]
        if role and call.path == ROLES_PATH:
            return 200, {}, role["RoleName"].encode()
        if role and call.path == ROLES_PATH + role["RoleName"]:
            key = Key()
            self._keys[key.id] = key, role["RoleName"]
            return as_json(200, key.as_role | {"Code": "Success"})
        return 404, {}, b""

    def authenticate(self, call, service):
        """The name of the caller's role, or None for the laptop."""
        signed = read_signature(call, service, REGION)
        key, role = self._keys.get(signed["key"], (None, None))
        if not key or call.headers["X-Amz-Security-Token"] != key.token:
            raise Refusal("AuthFailure", "AWS was not able to validate the credentials", 401)
        if key.is_expired:
            code = "RequestExpired" if service == "ec2" else "ExpiredToken"
            raise Refusal(code, "Request has expired.")
        check_signature(call, self.url, signed, key)
        return role

    def needs(self, service, operation, request):
        """Each action that must be allowed, with its resource and what conditions can test."""
        action = f"{service}:{operation}"
        if service == "iam":
            yield from ((*need, {}) for need in self.iam.needs(operation, request))
        elif operation == "RunInstances":
            yield action, arn("instance"), tag_context("Request", instance_tags(request))
            yield action, f"arn:aws:ec2:{REGION}::image/{request.get('ImageId')}", {}
            for kind in ("subnet", "security-group", "network-interface", "volume"):
                yield action, arn(kind), {}
            if role := self.instances.role_of(request):
                yield "iam:PassRole", role["Arn"], {}
        elif request.keys() & {"InstanceId", "InstanceIds"}:
            instance = self.instances.named(request)
            tags = instance_tags(instance.details["request"])
            yield action, arn("instance", instance.id), tag_context("Resource", tags)
        elif "GroupId" in request:
            tags = tags_of(self.region.group(request["GroupId"]))
            yield action, arn("security-group", request["GroupId"]), tag_context("Resource", tags)
        else:
            yield action, "*", {}
        for specification in request.get("TagSpecifications", []):
            resource = arn(specification["ResourceType"])
            yield "ec2:CreateTags", resource, {"ec2:CreateAction": operation}

    def authorize(self, role, service, operation, request):
        policies = self.iam.policies.get(role, {}).values() if role else [documented_policy()]
        for action, resource, context in self.needs(service, operation, request):
            is_allowed = allows(policies, action, resource, context)
            if not role:
                is_allowed = (is_allowed or action in self.granted) and action not in self.denied
            if not is_allowed:
                code = "UnauthorizedOperation" if service == "ec2" else "AccessDenied"
                message = (
                    f"User: arn:aws:iam::{ACCOUNT}:{role or 'user/someone'} is not authorized to "
                    f"perform: {action} on resource: {resource}"
                )
                raise Refusal(code, message, 403)

    def perform(self, call, service):
        demand((call.command, call.path) == ("POST", "/"), "calls are POSTed to /")
        role = self.authenticate(call, service)
        if service == "pricing":
            operation = call.headers["X-Amz-Target"].removeprefix("AWSPriceListService.")
            request = read_request(service, operation, call.body)
        else:
            kind = call.headers.get_content_type()
            demand(kind == "application/x-www-form-urlencoded", f"{kind} is no form")
            operation, request = ec2_wire.read_form(service, call.body)
        if self.throttled[operation] > 0:
            self.throttled[operation] -= 1
            raise Refusal("RequestLimitExceeded", "Request limit exceeded.", 503)
        self.changes_left -= not operation.startswith(("Describe", "Get"))
        if self.changes_left < 0:
            raise Refusal("Blocked", "This account is currently blocked.")
        self.authorize(role, service, operation, request)
        self.calls.append(operation)
        name = xform_name(operation)
        (owner,) = [each for each in (self.iam, self.region, self.instances) if hasattr(each, name)]
        reply = getattr(owner, name)(request)
        if self.lost[operation] > 0:
            self.lost[operation] -= 1
            return None
        if operation == "RunInstances" and self.is_reply_lost():
            return None
        if service == "pricing":
            check_reply(service, operation, reply)
            return as_json(200, reply)
        return ec2_wire.write_reply(service, operation, reply)

    def answer(self, call):
        is_iam = b"Version=2010-05-08" in call.body.split(b"&")
        service = "pricing" if call.headers["X-Amz-Target"] else "iam" if is_iam else "ec2"
        try:
            return self.perform(call, service)
        except Refusal as error:
            refusal = error
            if isinstance(error, Invalid):
                self.faults.append(f"{call.body[:40]}: {error}")
        except Exception:
            self.faults.append(traceback.format_exc())
            refusal = Refusal("InternalError", "", 500)
        if service == "pricing":
            return as_json(refusal.status, {"__type": refusal.code, "message": refusal.message})
        return ec2_wire.write_refusal(service, refusal)
