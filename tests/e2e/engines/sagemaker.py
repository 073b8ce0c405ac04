"""A stand-in for SageMaker, CloudWatch Logs, Service Quotas and Pricing, with moto's S3.

    cloud.settings.stop_s = 2; cloud.set_quota(5)          see Settings for what else can be set
    besom.run(cloud.backend(spot=True), sh("echo loss=1"))
    cloud.created(), cloud.account.bill(), cloud.account.refusals, cloud.endpoint.calls

It runs in the test's process, and its jobs run their real commands. A request that breaks the API's
rules fails the test. It follows AWS's API models and guides; no live service has checked it.
"""

import contextlib
import dataclasses
import json
import math
import os
import re
import shlex
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from support import wait_until

from engines import Engine, require_programs
from engines.sagemaker_account import ACCOUNT, ON_DEMAND, REGION, Account
from engines.sagemaker_endpoint import ROLE_PATH, Endpoint
from engines.sagemaker_job import Job

TRAIN = "from sagemaker_training.cli.train import main; main()"
PAGE = Path(__file__).parents[3] / "docs/sagemaker.md"


def as_flag(value):
    if isinstance(value, dict):
        value = [f"{name}={member}" for name, member in value.items()]
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class SageMaker(Engine):
    image = f"{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/train:1"
    role = f"arn:aws:iam::{ACCOUNT}:role/training"
    instance_type = "ml.g5.12xlarge"
    gpus = 32  # on the 8 instances of the quota

    def __init__(self, folder):
        self.account = Account(folder)
        self.settings, self.s3 = self.account.settings, self.account.s3
        self.endpoint = Endpoint(self.account)
        self.key = self.endpoint.new_key()
        self.env = {
            "AWS_ENDPOINT_URL": self.endpoint.url,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.role_env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": self.endpoint.url + ROLE_PATH}
        # Every image is this machine, with the training toolkit on its path.
        self.programs = folder / "bin"
        self.programs.mkdir()
        self.install("train", f"exec {shlex.join([sys.executable, '-c', TRAIN])}")
        path = os.pathsep.join([str(self.programs), os.environ["PATH"]])
        self.account.job_env = {"PATH": path, "LANG": "C.UTF-8"} | self.env | self.role_env

    def install(self, name, script):
        """Puts a program into the image."""
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def options(self, **more):
        """For the key `backend`."""
        return {
            "type": "sagemaker",
            "image": self.image,
            "role": self.role,
            "s3": f"{self.s3.uri}/runs",
            "instance_type": self.instance_type,
        } | more

    def backend(self, **more):
        """The same as flags."""
        options = self.options(**more)
        words = ["--backend", options.pop("type")]
        for name, value in options.items():
            words += ["-o", f"{name}={as_flag(value)}"]
        return shlex.join(words)

    @property
    def flags(self):
        """Only a spot job can be preempted."""
        return self.backend(spot=True)

    def attach(self, besom):
        sanitizers = {name: besom.env[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
        self.account.job_env |= sanitizers  # for a besom that runs as a job
        return besom.but(**self.env, **self.key.env)

    @contextlib.contextmanager
    def serving(self, besom):
        """Yields a besom that runs on demand here. It must leave no job and no pool, and do
        nothing that the documented policy does not allow."""
        yield dataclasses.replace(self.attach(besom), run_flags=self.backend())
        besom.await_no_processes()
        assert not [job.name for job in self.created() if job.name in self.jobs()]
        assert not [need for need in self.endpoint.needs if not self.policy_allows(*need)]

    def documented(self, language):
        """The first block of code in that language."""
        return re.search(f"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]

    def policy_allows(self, action, resource):
        def names(statement, key):
            return [statement[key]] if isinstance(statement[key], str) else statement[key]

        policy = json.loads(self.documented("json"))
        resource = re.sub("^arn:aws:s3:::[^/]+", "arn:aws:s3:::my-bucket", resource)
        return any(
            action in names(statement, "Action") and fnmatchcase(resource, pattern)
            for statement in policy["Statement"]
            for pattern in names(statement, "Resource")
        )

    def set_quota(self, count, use=ON_DEMAND, instance_type=None):
        """Returns the quota's name."""
        name = f"{instance_type or self.instance_type} for {use}"
        self.settings.quotas[name] = count
        return name

    def created(self):
        """All jobs that clients have made, oldest first."""
        return self.account.own_jobs()

    def await_jobs(self, count, secondary="Training"):
        """Waits until so many of them have that secondary status, and returns those."""

        def find():
            found = [job for job in self.created() if job.secondary == secondary]
            return len(found) == count and found

        return wait_until(find, f"{count} jobs to be {secondary}")

    def jobs(self):
        """With those whose warm pools are still there."""
        with self.account.lock:
            jobs = self.account.jobs.values()
            return [job.name for job in jobs if job.is_live or job.pool in ("InUse", "Available")]

    def add_foreign(self, name, count=1, instance_type=None, *, is_spot=False):
        """Starts someone else's job, and returns it."""
        resources = {"InstanceType": instance_type or self.instance_type, "InstanceCount": count}
        request = {
            "TrainingJobName": name,
            "RoleArn": f"{self.role}-of-others",
            "AlgorithmSpecification": {"TrainingImage": "other", "TrainingInputMode": "File"},
            "OutputDataConfig": {"S3OutputPath": "s3://others/output"},
            "ResourceConfig": resources | {"VolumeSizeInGB": 30},
            "StoppingCondition": {"MaxRuntimeInSeconds": 86400},
            "EnableManagedSpotTraining": is_spot,
        }
        job = Job(self.account, request, is_foreign=True)
        job.listed = job.created
        self.account.add(job)
        return job

    @contextlib.contextmanager
    def bystander(self, name, gpus=0):
        job = self.add_foreign(name, max(1, gpus // 4), is_spot=True)
        try:
            yield
        finally:
            job.stop()
            wait_until(lambda: not job.holds_quota, f"{name} to end")

    def preempt(self, name):
        """No new instances come, so the job stays Interrupted until it is stopped."""
        self.account.jobs[name].interrupt(math.inf)

    @contextlib.contextmanager
    def outage(self):
        self.settings.is_down = True
        try:
            yield
        finally:
            self.settings.is_down = False


@contextlib.contextmanager
def running(folder):
    require_programs("hostname", "mount", "setpriv", "unshare")
    cloud = SageMaker(folder)
    try:
        yield cloud
    finally:
        cloud.endpoint.close()
        cloud.account.close()
    assert not cloud.account.faults, "\n".join(cloud.account.faults)
