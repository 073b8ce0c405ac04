"""The EC2 provider against moto, whose reading of the wire format is not ours."""

import base64
import json
import re
import sys

import pytest
from providers import KEY, Provider
from support import column, wait_until

pytestmark = pytest.mark.heavy

REGION = "us-west-2"


class Moto:
    """As much of a Cloud as a Provider needs."""

    zones = (f"{REGION}b",)

    def __init__(self, url):
        import boto3

        self.url = url
        session = boto3.Session("id", "secret", region_name=REGION)
        self.ec2, self.iam = (session.client(name, endpoint_url=url) for name in ("ec2", "iam"))
        self.image = self.ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]

    def attach(self, besom):
        keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
        return besom.but(**keys, AWS_ENDPOINT_URL=self.url)

    def node_type(self, cpus, gpus, spot):
        config = {
            "InstanceType": "g4dn.12xlarge" if gpus else "m5.large",
            "ImageId": self.image,
            "BlockDeviceMappings": [{"DeviceName": "/dev/sdf", "Ebs": {"VolumeSize": 77}}],
        }
        market = {"InstanceMarketOptions": {"MarketType": "spot"}} if spot else {}
        return {"node_config": config | market, "max_workers": 2}

    def cluster_file(self, workers):
        whole = {
            "cluster_name": "test",
            "max_workers": 2,
            "provider": {"type": "aws", "region": REGION},
            "head_node_type": "cpu",
            "available_node_types": workers,
        }
        return json.dumps(whole)

    def instance(self, machine):
        reply = self.ec2.describe_instances(InstanceIds=[machine["id"]])
        return reply["Reservations"][0]["Instances"][0]

    def made(self):
        groups = column(self.ec2.describe_security_groups()["SecurityGroups"], "GroupName")
        lists = self.iam.list_roles() | self.iam.list_instance_profiles()
        return [name for name in groups if name != "default"] + [
            each["Arn"] for each in lists["Roles"] + lists["InstanceProfiles"]
        ]


@pytest.fixture
def moto(besom, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = (sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", 0)
    server = besom.but(AWS_EC2_METADATA_DISABLED="true").spawn(*command)
    yield Moto(wait_until(lambda: re.search(r"http://127.0.0.1:\d+", server.err), "moto")[0])
    server.kill()


def test_a_clusters_whole_life(besom, moto):
    provider = Provider(besom, moto)
    facts = provider.prepare()["facts"]
    assert moto.zones[0] in facts["zones"]
    assert facts["types"]["gpu"]["resources"] == {"CPU": 48, "GPU": 4, "memory": 192 << 30}
    assert provider.prepare()["facts"] == facts
    assert len(moto.made()) == 3

    (head,), (worker,) = (provider.launch(type)["machines"] for type in (None, "spot"))
    listed = provider.listed()
    assert [listed[each["id"]]["type"] for each in (head, worker)] == [None, "spot"]
    assert listed[head["id"]]["is_head"]
    seen = moto.instance(head)
    assert listed[head["id"]]["public_ip"] == seen["PublicIpAddress"]
    assert seen["Placement"]["AvailabilityZone"] == head["zone"] == moto.zones[0]
    assert seen["IamInstanceProfile"]["Arn"] in moto.made()
    assert moto.instance(worker)["InstanceLifecycle"] == "spot"
    assert 77 in column(moto.ec2.describe_volumes()["Volumes"], "Size")
    data = moto.ec2.describe_instance_attribute(InstanceId=head["id"], Attribute="userData")
    assert KEY in base64.b64decode(data["UserData"]["Value"]).decode()
    ids = column(seen["SecurityGroups"], "GroupId")
    (group,) = moto.ec2.describe_security_groups(GroupIds=ids)["SecurityGroups"]
    ssh, inside = group["IpPermissions"]
    assert (ssh["FromPort"], ssh["ToPort"], ssh["IpRanges"]) == (22, 22, [{"CidrIp": "0.0.0.0/0"}])
    assert (column(inside["UserIdGroupPairs"], "GroupId"), inside["IpRanges"]) == (ids, [])

    assert provider("console", machine=head)["text"]
    for action, state in (("stop", "stopped"), ("start", "running"), ("remove", "terminated")):
        provider(action, machine=head)
        assert moto.instance(head)["State"]["Name"] == state
    provider("remove", machine=worker)

    world = {"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    moto.ec2.authorize_security_group_ingress(GroupId=ids[0], IpPermissions=[world])
    assert "opens port 6379" in provider.prepare("refused")["trouble"]
    provider("unprepare")
    assert not moto.made()
