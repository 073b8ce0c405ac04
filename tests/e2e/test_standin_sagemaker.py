"""The stand-in for SageMaker, driven by boto3, so that what it says of besom can be trusted."""

import io
import json
import math
import tarfile

import pytest
from support import FOREVER, MARK, wait_until

pytestmark = pytest.mark.heavy

GROUP = "/aws/sagemaker/TrainingJobs"
UNTIL_STOPPED = f"trap 'echo bye; exit 0' TERM; echo up; {FOREVER} & wait"


class Client:
    def __init__(self, cloud):
        import boto3
        from botocore.config import Config

        def client(name, region="us-west-2"):
            key = (cloud.key.id, cloud.key.secret, cloud.key.token)
            config = Config(retries={"total_max_attempts": 1}, proxies={})
            return boto3.client(name, region, None, False, None, cloud.endpoint.url, *key, config)

        self.cloud, self.client = cloud, client
        self.sagemaker, self.logs = client("sagemaker"), client("logs")

    def create(self, name, script=None, resources=(), **more):
        algorithm = {"TrainingImage": self.cloud.image, "TrainingInputMode": "File"}
        if script:
            algorithm |= {"ContainerEntrypoint": ["sh", "-c"], "ContainerArguments": [script]}
        size = {"InstanceType": self.cloud.instance_type, "InstanceCount": 1, "VolumeSizeInGB": 9}
        request = {
            "TrainingJobName": name,
            "RoleArn": self.cloud.role,
            "AlgorithmSpecification": algorithm,
            "OutputDataConfig": {"S3OutputPath": f"{self.cloud.s3.uri}/out"},
            "ResourceConfig": size | dict(resources),
            "StoppingCondition": {"MaxRuntimeInSeconds": 600},
        }
        self.sagemaker.create_training_job(**request | more)

    def describe(self, name):
        return self.sagemaker.describe_training_job(TrainingJobName=name)

    def ended(self, name):
        wait_until(lambda: not self.cloud.account.jobs[name].is_live, f"{name} to end")
        return self.describe(name)

    def await_output(self, text):
        wait_until(lambda: text in self.cloud.account.logs.text(), repr(text))

    def lines(self, name):
        """Of each stream."""
        found = self.logs.describe_log_streams(logGroupName=GROUP, logStreamNamePrefix=f"{name}/")
        return [self.read(stream["logStreamName"]) for stream in found["logStreams"]]

    def read(self, stream):
        lines, token = [], {}
        while True:
            reply = self.logs.get_log_events(
                logGroupName=GROUP, logStreamName=stream, startFromHead=True, **token
            )
            lines += [event["message"] for event in reply["events"]]
            if reply["nextForwardToken"] == token.get("nextToken"):
                return lines
            token = {"nextToken": reply["nextForwardToken"]}


@pytest.fixture
def aws(cloud):
    cloud.settings.log_lag_s = cloud.settings.list_lag_s = 0
    cloud.settings.rates = {}
    return Client(cloud)


def refused(text):
    return pytest.raises(Exception, match=text)


def test_a_job_runs_as_process_1_with_its_channels_and_leaves_its_model(aws, cloud):
    with refused("log group does not exist"):
        aws.lines("a")
    bucket = cloud.s3.uri.removeprefix("s3://")
    aws.client("s3").put_object(Bucket=bucket, Key="in/sub/a b", Body=b"data\n")
    source = {"S3DataSource": {"S3DataType": "S3Prefix", "S3Uri": f"{cloud.s3.uri}/in"}}
    script = (
        f"echo $$ $(hostname) ${MARK}; cat /opt/ml/input/data/in/sub/*; echo; "
        r"printf '\033[1m\r' >&2; touch /opt/ml/model/$(hostname); mkdir /tmp/own"
    )
    channels = [{"ChannelName": "in", "DataSource": source}]
    aws.create("a", script, {"InstanceCount": 2}, InputDataConfig=channels)
    job = aws.ended("a")
    stages = [stage["Status"] for stage in job["SecondaryStatusTransitions"]]
    assert stages == ["Starting", "Downloading", "Training", "Uploading", "Completed"]
    assert aws.lines("a") == [[f"1 algo-{n}", "data", "#033[1m#015"] for n in (1, 2)]
    model = aws.client("s3").get_object(Bucket=bucket, Key="out/a/output/model.tar.gz")
    with tarfile.open(fileobj=io.BytesIO(model["Body"].read())) as tar:
        assert tar.getnames() == ["algo-1", "algo-2"]
    assert cloud.account.bill() == pytest.approx(2 * job["BillableTimeInSeconds"] * 7.09 / 3600)
    with refused("ResourceInUse"):
        aws.create("a", "true")


def test_the_toolkit_fetches_its_script_with_the_role_and_reports_its_failure(aws, cloud):
    packed, source = io.BytesIO(), b"import sys; print(sys.argv[1:]); sys.exit(3)"
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        member = tarfile.TarInfo("train.py")
        member.size = len(source)
        tar.addfile(member, io.BytesIO(source))
    code = f"{cloud.s3.uri}/code.tar.gz"
    cloud.s3.put(code, packed.getvalue())
    values = {"sagemaker_program": "train.py", "sagemaker_submit_directory": code, "lr": 0.5}
    aws.create("a", HyperParameters={key: json.dumps(value) for key, value in values.items()})
    assert aws.ended("a")["FailureReason"].startswith("AlgorithmError: ExecuteUserScriptError")
    assert "['--lr', '0.5']" in aws.lines("a")[0]


@pytest.mark.parametrize(
    "change",
    [
        {"script": "x" * 257},
        {"script": "two\nlines"},
        {"resources": {"InstanceType": "ml.none"}},
        {"EnableManagedSpotTraining": True},
        {"Tags": [{"Key": "a", "Value": "*"}]},
    ],
)
def test_an_invalid_request_is_a_fault(aws, cloud, change):
    with refused("ValidationException"):
        aws.create("a", **change)
    assert cloud.account.faults.pop()


def test_a_job_holds_its_quota_until_it_is_released(aws, cloud):
    cloud.set_quota(1)
    cloud.settings.stop_s = cloud.settings.release_s = math.inf
    aws.create("a", UNTIL_STOPPED)
    aws.await_output("up")
    aws.sagemaker.stop_training_job(TrainingJobName="a")
    aws.await_output("bye")
    assert aws.describe("a")["TrainingJobStatus"] == "Stopping"
    cloud.settings.stop_s = 0
    assert aws.ended("a")["TrainingJobStatus"] == "Stopped"
    with refused("usage' is 1 Instances, with current utilization of 1 Instances"):
        aws.create("b", "true")
    with refused("in status Stopped"):
        aws.sagemaker.stop_training_job(TrainingJobName="a")


def test_a_job_ends_at_its_limit_even_if_it_ignores_sigterm(aws, cloud):
    cloud.settings.grace_s = 0.2
    aws.create("a", f"trap '' TERM; {FOREVER}", StoppingCondition={"MaxRuntimeInSeconds": 1})
    assert aws.ended("a")["SecondaryStatus"] == "MaxRuntimeExceeded"


def test_an_interrupted_job_starts_again_from_its_checkpoint(aws, cloud):
    aws.create(
        "a",
        f"cd /opt/ml/checkpoints; cat state 2>&- && exit; echo saved >state; {UNTIL_STOPPED}",
        EnableManagedSpotTraining=True,
        StoppingCondition={"MaxRuntimeInSeconds": 600, "MaxWaitTimeInSeconds": 600},
        CheckpointConfig={"S3Uri": f"{cloud.s3.uri}/saves"},
    )
    aws.await_output("up")
    cloud.account.jobs["a"].interrupt(0)
    assert aws.ended("a")["TrainingJobStatus"] == "Completed"
    assert aws.lines("a") == [["up", "bye"], ["saved"]]


def test_a_warm_pool_is_reused_counted_and_released(aws, cloud):
    cloud.set_quota(1)
    keep = {"KeepAlivePeriodInSeconds": 600}
    aws.create("cold", "true", keep)
    assert aws.ended("cold")["WarmPoolStatus"]["Status"] == "Terminated"
    cloud.set_quota(1, "training warm pool usage")
    aws.create("a", "false", keep)
    assert aws.ended("a")["WarmPoolStatus"]["Status"] == "Available"
    with refused("ResourceLimitExceeded"):
        aws.create("unlike", "true", keep | {"VolumeSizeInGB": 10})
    aws.create("b", "true", keep)
    assert aws.describe("a")["WarmPoolStatus"]["ReusedByJob"] == "b"
    aws.ended("b")
    assert cloud.jobs() == ["b"]
    release = {"KeepAlivePeriodInSeconds": 0}
    aws.sagemaker.update_training_job(TrainingJobName="b", ResourceConfig=release)
    assert cloud.jobs() == []
    aws.create("c", "true", {"KeepAlivePeriodInSeconds": 1})
    wait_until(lambda: not cloud.jobs(), "the pool to expire")


def test_lists_come_in_pages_that_are_filtered_afterwards(aws, cloud):
    cloud.settings.page_size, cloud.settings.sold_out = 1, {cloud.instance_type}
    cloud.add_foreign("other")
    aws.create("a", "true")
    assert aws.ended("a")["FailureReason"].startswith("CapacityError: ")
    pages = aws.sagemaker.get_paginator("list_training_jobs").paginate(StatusEquals="InProgress")
    assert [len(page["TrainingJobSummaries"]) for page in pages] == [0, 1]

    name = cloud.set_quota(3)
    pages = aws.client("service-quotas").get_paginator("list_service_quotas")
    quotas = pages.paginate(ServiceCode="sagemaker").build_full_result()["Quotas"]
    assert [quota["Value"] for quota in quotas if quota["QuotaName"] == name] == [3]

    wanted = {"regionCode": "us-west-2", "instanceName": "ml.g5.12xlarge", "component": "Training"}
    filters = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in wanted.items()]
    pricing = aws.client("pricing", "us-east-1")
    (product,) = pricing.get_products(ServiceCode="AmazonSageMaker", Filters=filters)["PriceList"]
    assert '"7.0900000000"' in product


def test_calls_can_be_lost_denied_throttled_or_too_late(aws, cloud):
    cloud.settings.lost_replies["CreateTrainingJob"] = 1
    with refused("Connection was closed"):
        aws.create("a", "true")
    assert aws.describe("a")
    with cloud.outage(), refused("Connection was closed"):
        aws.describe("a")
    cloud.settings.denied.add("iam:PassRole")
    with refused("not authorized to perform: iam:PassRole"):
        aws.create("b", "true")
    cloud.settings.rates["DescribeTrainingJob"] = 0
    with refused("ThrottlingException"):
        aws.describe("a")
    cloud.key.is_expired = True
    with refused("ExpiredTokenException"):
        aws.describe("a")
    cloud.key.is_expired, cloud.key.secret = False, "another"
    with refused("InvalidSignatureException"):
        aws.describe("a")
    assert cloud.account.faults.pop()
