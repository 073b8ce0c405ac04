"""IAM's roles and instance profiles, and what a policy allows."""

import fnmatch
import json
import time

from engines.sagemaker_model import Refusal, demand

ACCOUNT, REGION = "123456789012", "us-west-2"


def listed(value):
    return value if isinstance(value, list) else [value]


def tags_of(thing):
    return {tag["Key"]: tag["Value"] for tag in thing.get("Tags", [])}


def as_tags(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def matches(text, patterns):
    return text is not None and any(fnmatch.fnmatchcase(text, each) for each in listed(patterns))


def meets(condition, context):
    tests = {"StringEquals": lambda has, wants: has in listed(wants), "StringLike": matches}
    return all(
        tests[kind](context.get(key), wants)
        for kind, keys in condition.items()
        for key, wants in keys.items()
    )


def allows(policies, action, resource, context):
    return any(
        statement["Effect"] == "Allow"
        and matches(action, statement["Action"])
        and matches(resource, statement.get("Resource", "*"))
        and not matches(resource, statement.get("NotResource", []))
        and meets(statement.get("Condition", {}), context)
        for policy in policies
        for statement in policy["Statement"]
    )


def read_policy(text):
    policy = json.loads(text)
    demand(policy["Version"] == "2012-10-17", "a policy needs the current Version")
    for statement in policy["Statement"]:
        scopes = statement.keys() & {"Resource", "NotResource", "Principal"}
        demand(len(scopes) == 1 and statement["Action"], f"{statement} is malformed")
        demand(statement[scopes.pop()], f"{statement} is about nothing")
    return policy


class Iam:
    def __init__(self):
        self.roles, self.profiles = {}, {}  # by name, as they are described
        self.policies = {}  # by the role's name, and then their own
        self.filled = {}  # when each profile got its role

    def needs(self, operation, request):
        """The actions that a request must be allowed, each with its resource."""
        kind = "instance-profile" if "InstanceProfileName" in request else "role"
        name = request.get("InstanceProfileName") or request["RoleName"]
        known = (self.roles if kind == "role" else self.profiles).get(name, request)
        arn = f"arn:aws:iam::{ACCOUNT}:{kind}{known.get('Path', '/')}{name}"
        yield f"iam:{operation}", arn
        if request.get("Tags"):
            yield operation.replace("Create", "iam:Tag"), arn
        if operation == "AddRoleToInstanceProfile":
            yield "iam:PassRole", self._role(request)["Arn"]

    def _find(self, table, name):
        if name not in table:
            raise Refusal("NoSuchEntity", f"{name} cannot be found.", 404)
        return table[name]

    def _role(self, request):
        return self._find(self.roles, request["RoleName"])

    def _profile(self, request):
        return self._find(self.profiles, request["InstanceProfileName"])

    def _create(self, table, kind, arn_kind, request):
        name, path = request[f"{kind}Name"], request.get("Path", "/")
        if name.lower() in map(str.lower, table):
            raise Refusal("EntityAlreadyExists", f"{kind} {name} already exists.", 409)
        table[name] = {
            f"{kind}Name": name,
            f"{kind}Id": "AROAEXAMPLEEXAMPLE",
            "Path": path,
            "Arn": f"arn:aws:iam::{ACCOUNT}:{arn_kind}{path}{name}",
            "CreateDate": time.time(),
            "Tags": request.get("Tags", []),
        }
        return table[name]

    def create_role(self, request):
        trust = read_policy(request["AssumeRolePolicyDocument"])["Statement"][0]
        demand(trust["Principal"] == {"Service": "ec2.amazonaws.com"}, "only EC2 may be trusted")
        role = self._create(self.roles, "Role", "role", request)
        self.policies[role["RoleName"]] = {}
        return {"Role": role}

    def get_role(self, request):
        return {"Role": self._role(request)}

    def put_role_policy(self, request):
        policies = self._find(self.policies, request["RoleName"])
        policies[request["PolicyName"]] = read_policy(request["PolicyDocument"])

    def delete_role_policy(self, request):
        policies = self._find(self.policies, request["RoleName"])
        self._find(policies, request["PolicyName"])
        del policies[request["PolicyName"]]

    def delete_role(self, request):
        role, name = self._role(request), request["RoleName"]
        if self.policies[name] or any(role in each["Roles"] for each in self.profiles.values()):
            raise Refusal("DeleteConflict", "Cannot delete entity, it is in use.", 409)
        del self.roles[name], self.policies[name]

    def create_instance_profile(self, request):
        profile = self._create(self.profiles, "InstanceProfile", "instance-profile", request)
        profile["Roles"] = []
        return {"InstanceProfile": profile}

    def get_instance_profile(self, request):
        return {"InstanceProfile": self._profile(request)}

    def add_role_to_instance_profile(self, request):
        profile = self._profile(request)
        if profile["Roles"]:
            message = "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1"
            raise Refusal("LimitExceeded", message, 409)
        profile["Roles"].append(self._role(request))
        self.filled[request["InstanceProfileName"]] = time.time()

    def remove_role_from_instance_profile(self, request):
        roles = self._profile(request)["Roles"]
        self._find({role["RoleName"]: role for role in roles}, request["RoleName"])
        roles.clear()

    def delete_instance_profile(self, request):
        if self._profile(request)["Roles"]:
            raise Refusal("DeleteConflict", "Cannot delete entity, must remove roles first.", 409)
        del self.profiles[request["InstanceProfileName"]]

    def role_for_launch(self, given, delay_s):
        """The role of the profile that RunInstances is given, once EC2 has heard of it."""
        name = given.get("Name") or given["Arn"].rpartition("/")[2]
        roles = self.profiles.get(name, {}).get("Roles")
        if not roles or time.time() < self.filled[name] + delay_s:
            raise Refusal(
                "InvalidParameterValue",
                f"Value ({name}) for parameter iamInstanceProfile.name is invalid. "
                "Invalid IAM Instance Profile name",
            )
        return roles[0]

    def add_profile(self, name, policy=None):
        """One of the user's own, with a role of the same name."""
        request = {"RoleName": name, "InstanceProfileName": name}
        self._create(self.roles, "Role", "role", request)
        self.policies[name] = {"own": policy} if policy else {}
        self.create_instance_profile(request)
        self.add_role_to_instance_profile(request)
        self.filled[name] = 0
