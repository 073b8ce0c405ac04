"""What an EC2 region has before any instance: zones, types, prices, images and the network."""

import ipaddress
import json
import re
import secrets
import time

from engines.ec2_iam import ACCOUNT, REGION, as_tags, matches, tags_of
from engines.machine import Hardware
from engines.sagemaker_model import Invalid, Refusal, demand, page, present

ZONES = ("us-west-2a", "us-west-2b")
LOCAL_ZONE = "us-west-2-lax-1a"
DEFAULT_VPC, IMAGE = "vpc-0default", "ami-3b6bce43"
GIB = 1 << 30
TYPES = {
    "m5.large": Hardware(2),
    "p2.16xlarge": Hardware(64, 16, 732 * GIB),
    **{
        f"cpus{2**power}.gpus{gpus}": Hardware(2**power, gpus, 2**power * 4 * GIB)
        for power in range(7)
        for gpus in (0, 1, 2, 4, 8, 16)
    },
}
PRICES = {name: 0.048 * has.cpus + 0.708 * has.gpus for name, has in TYPES.items()}
DEEP_LEARNING = "Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 22.04)"
IMAGES = [
    {"ImageId": id, "Name": name, "CreationDate": f"{date}T00:00:00.000Z", "ImageOwnerAlias": owner}
    for id, name, date, owner in [
        (IMAGE, "Deep Learning AMI (Ubuntu) Version 4.0", "2018-02-01", "amazon"),
        ("ami-0older", f"{DEEP_LEARNING} 20250101", "2025-01-01", "amazon"),
        ("ami-0oldest", f"{DEEP_LEARNING} 20240101", "2024-01-01", "amazon"),
        ("ami-0newest", f"{DEEP_LEARNING} 20260101", "2026-01-01", "amazon"),
        ("ami-0lookalike", f"{DEEP_LEARNING} 20260601", "2026-06-01", "aws-marketplace"),
    ]
]
# The products of one instance type differ in these, and only the last is plain Linux on demand.
OFFERS = [
    ({"regionCode": "eu-west-1"}, 1.1),
    ({"operation": "RunInstances:0002", "operatingSystem": "Windows"}, 2),
    ({"tenancy": "Dedicated"}, 1.1),
    ({"capacitystatus": "AllocatedCapacityReservation"}, 0),
    ({}, 1),
]
FILTERS = {
    "instance-type": "InstanceType",
    "instance-id": "InstanceId",
    "client-token": "ClientToken",
    "vpc-id": "VpcId",
    "name": "Name",
}
SOURCES = ("IpRanges", "Ipv6Ranges", "UserIdGroupPairs", "PrefixListIds")


def new_id(kind):
    return f"{kind}-0{secrets.token_hex(8)}"


def passes(item, wanted):
    name = wanted["Name"]
    has = tags_of(item).get(name[4:]) if name.startswith("tag:") else item.get(FILTERS[name])
    return matches(has, wanted["Values"])


def describe_type(name, has):
    gpus = {"Gpus": [{"Name": "K80", "Count": has.gpus, "MemoryInfo": {"SizeInMiB": 12288}}]}
    cores = {"DefaultCores": max(has.cpus // 2, 1), "DefaultThreadsPerCore": min(has.cpus, 2)}
    return present(
        InstanceType=name,
        VCpuInfo={"DefaultVCpus": has.cpus} | cores,
        MemoryInfo={"SizeInMiB": has.memory >> 20},
        GpuInfo=gpus if has.gpus else None,
    )


def product(name, differences, factor):
    attributes = {
        "instanceType": name,
        "regionCode": REGION,
        "operation": "RunInstances",
        "operatingSystem": "Linux",
        "tenancy": "Shared",
        "capacitystatus": "Used",
    }
    rate = {"unit": "Hrs", "pricePerUnit": {"USD": f"{PRICES[name] * factor:.10f}"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": rate}}}}
    return {"product": {"attributes": attributes | differences}, "terms": terms}


class Region:
    def __init__(self, cloud):
        self.cloud = cloud
        self.subnets, self.groups, self.templates = {}, {}, {}
        self.group_times = {}  # when clients made them
        for zone in ZONES:
            self.add_subnet(zone, DEFAULT_VPC, DefaultForAz=True)
        self.default_group = self.add_group("default")

    def add_subnet(self, zone, vpc, **members):
        id = new_id("subnet")
        usual = {"State": "available", "MapPublicIpOnLaunch": True, "DefaultForAz": False}
        self.subnets[id] = (
            usual | {"SubnetId": id, "AvailabilityZone": zone, "VpcId": vpc} | members
        )
        return id

    def add_group(self, name, rules=(), vpc=DEFAULT_VPC, tags=None):
        id = new_id("sg")
        self.groups[id] = {
            "GroupId": id,
            "GroupName": name,
            "VpcId": vpc,
            "OwnerId": ACCOUNT,
            "IpPermissions": list(rules),
            "Tags": as_tags(tags or {}),
        }
        return id

    def listing(self, request, key, items):
        """As EC2 does, it filters after paging, so a page can be empty."""
        demand(5 <= request.get("MaxResults", 5) <= 1000, "MaxResults is from 5 to 1000")
        size = min(request.get("MaxResults", 1000), self.cloud.page_size)
        items, token = page(list(items), request.get("NextToken"), size)
        filters = request.get("Filters", [])
        found = [item for item in items if all(passes(item, wanted) for wanted in filters)]
        return present(**{key: found}, NextToken=token)

    def describe_availability_zones(self, request):
        kinds = dict.fromkeys(ZONES, "availability-zone") | {LOCAL_ZONE: "local-zone"}
        zones = [{"ZoneName": zone, "ZoneType": kind} for zone, kind in kinds.items()]
        return {"AvailabilityZones": zones}

    def describe_instance_types(self, request):
        types = [describe_type(*each) for each in TYPES.items()]
        wanted = [each for each in types if all(passes(each, f) for f in request["Filters"])]
        return self.listing(request, "InstanceTypes", wanted)

    def describe_images(self, request):
        owners = request.get("Owners")
        images = [each for each in IMAGES if not owners or each["ImageOwnerAlias"] in owners]
        return self.listing(request, "Images", images)

    def get_products(self, request):
        demand(request["ServiceCode"] == "AmazonEC2", "there are only EC2's prices")
        wanted = {each["Field"]: each["Value"] for each in request["Filters"]}
        products = [product(wanted["instanceType"], *offer) for offer in OFFERS]
        found = [
            each for each in products if wanted.items() <= each["product"]["attributes"].items()
        ]
        found, token = page(found, request.get("NextToken"), self.cloud.page_size)
        return present(PriceList=[json.dumps(each) for each in found], NextToken=token)

    def template(self, request, version):
        """`templates` has the data of each one's versions, of which the first is the default."""
        name = request.get("LaunchTemplateName")
        if name not in self.templates:
            message = f"The specified launch template, with template name {name}, does not exist."
            raise Refusal("InvalidLaunchTemplateName.NotFoundException", message)
        versions = self.templates[name]
        number = int({"$Default": 1, "$Latest": len(versions)}.get(version, version))
        return {"VersionNumber": number, "LaunchTemplateData": versions[number - 1]}

    def describe_launch_template_versions(self, request):
        return {"LaunchTemplateVersions": [self.template(request, v) for v in request["Versions"]]}

    def describe_subnets(self, request):
        return self.listing(request, "Subnets", self.subnets.values())

    def known_groups(self):
        ripe = time.time() - self.cloud.spread_delay_s
        return {id: each for id, each in self.groups.items() if self.group_times.get(id, 0) <= ripe}

    def group(self, id):
        if id not in self.known_groups():
            raise Refusal("InvalidGroup.NotFound", f"The security group '{id}' does not exist")
        return self.groups[id]

    def describe_security_groups(self, request):
        return self.listing(request, "SecurityGroups", self.known_groups().values())

    def create_security_group(self, request):
        name, vpc = request["GroupName"], request["VpcId"]
        for text in (name, request["Description"]):
            demand(re.fullmatch(r"[\w .:/()#,@\[\]+=&;{}!$*-]{1,255}", text), f"{text} is invalid")
        if any((g["GroupName"], g["VpcId"]) == (name, vpc) for g in self.groups.values()):
            message = f"The security group '{name}' already exists for VPC '{vpc}'"
            raise Refusal("InvalidGroup.Duplicate", message)
        (specification,) = request.get("TagSpecifications", [{"ResourceType": "security-group"}])
        demand(specification["ResourceType"] == "security-group", "tags are for the group")
        id = self.add_group(name, vpc=vpc, tags=tags_of(specification))
        self.group_times[id] = time.time()
        return {"GroupId": id}

    def authorize_security_group_ingress(self, request):
        rules = self.group(request["GroupId"])["IpPermissions"]
        for rule in request["IpPermissions"]:
            demand(any(key in rule for key in SOURCES), "a rule needs a source")
            demand(rule["IpProtocol"] == "-1" or "ToPort" in rule, "a rule needs ports")
            if rule in rules:
                raise Refusal("InvalidPermission.Duplicate", "the specified rule already exists")
        rules += request["IpPermissions"]
        self.cloud.apply_firewall()
        return {"Return": True}

    def delete_security_group(self, request):
        id = self.group(request["GroupId"])["GroupId"]
        for instance in self.cloud.launches:
            if id in instance.details["groups"] and self.cloud.state_of(instance) != "terminated":
                raise Refusal("DependencyViolation", f"resource {id} has a dependent object")
        del self.groups[id]
        return {"Return": True}

    def network_for_launch(self, request):
        """The subnet, the groups' ids, and whether there is a public address."""
        place = request
        if "NetworkInterfaces" in request:
            if request.keys() & {"SubnetId", "SecurityGroupIds", "SecurityGroups"}:
                message = (
                    "Network interfaces and an instance-level subnet or groups may not be mixed"
                )
                raise Invalid(message, "InvalidParameterCombination")
            place = request["NetworkInterfaces"][0]
        demand("SecurityGroups" not in request, "groupName cannot be used with a subnet")
        if place.get("SubnetId") not in self.subnets:
            raise Refusal("InvalidSubnetID.NotFound", "The subnet ID does not exist")
        subnet = self.subnets[place["SubnetId"]]
        zone = request.get("Placement", {}).get("AvailabilityZone", subnet["AvailabilityZone"])
        demand(zone == subnet["AvailabilityZone"], "the subnet is in another zone")
        ids = place.get("SecurityGroupIds") or place.get("Groups") or [self.default_group]
        demand(all(self.group(id)["VpcId"] == subnet["VpcId"] for id in ids), "the VPCs differ")
        return subnet, ids, place.get("AssociatePublicIpAddress", subnet["MapPublicIpOnLaunch"])

    def open_ports(self, group_ids, address):
        for rule in (rule for id in group_ids for rule in self.groups[id]["IpPermissions"]):
            ranges = [ipaddress.ip_network(each["CidrIp"]) for each in rule.get("IpRanges", [])]
            if any(ipaddress.ip_address(address) in each for each in ranges):
                if rule["IpProtocol"] == "-1":
                    yield 0, 65535
                elif rule["IpProtocol"] in ("tcp", "6"):
                    yield rule["FromPort"], rule["ToPort"]
