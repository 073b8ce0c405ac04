"""The life of one training job and of its warm pool. Each job has a thread."""

import functools
import math
import time

from engines.sagemaker_container import Container, archive
from engines.sagemaker_model import present

TICK_S = 0.05
SYNC_S = 0.5
SPOT_SHARE = 0.3  # of the time, which is how the discount is given
MESSAGES = {
    "Starting": "Preparing the instances for training",
    "Pending": "Training job waiting for capacity",
    "Downloading": "Downloading input data",
    "Training": "Training image download completed. Training in progress.",
    "Interrupted": "Training job interrupted",
    "Stopping": "Stopping the training job",
    "Uploading": "Uploading generated training model",
}
NO_CAPACITY = (
    "CapacityError: Unable to provision requested ML compute capacity. "
    "Please retry using a different ML instance type."
)
ECHOED = (
    "TrainingJobName HyperParameters AlgorithmSpecification RoleArn InputDataConfig "
    "OutputDataConfig ResourceConfig VpcConfig StoppingCondition CheckpointConfig Environment "
    "EnableNetworkIsolation EnableInterContainerTrafficEncryption EnableManagedSpotTraining"
)


class Job:
    """What a client can see of it changes only under the account's lock."""

    def __init__(self, account, request, *, is_foreign=False):
        self.account, self.settings, self.request = account, account.settings, request
        self.is_foreign = is_foreign  # someone else's, which runs nothing until it is stopped
        self.name = request["TrainingJobName"]
        self.arn = f"{account.arn}:training-job/{self.name}"
        resources = request["ResourceConfig"]
        self.type, self.count = resources["InstanceType"], resources["InstanceCount"]
        self.keep_alive_s = resources.get("KeepAlivePeriodInSeconds", 0)
        self.is_spot = request.get("EnableManagedSpotTraining", False)
        self.output = (
            f"{request['OutputDataConfig']['S3OutputPath'].rstrip('/')}/{self.name}/output"
        )

        self.created = self.modified = time.time()
        self.listed = self.created + self.settings.list_lag_s
        self.started = self.ended = None
        self.released = math.inf  # when it stops counting against quotas
        self.spans = []  # on instances, as [from, to or None]
        self.status, self.transitions, self.failure = "InProgress", [], None
        self.enter("Starting")
        self.stop_reason = None  # the secondary status that it will end with
        self.stop_asked = None
        self.interruption = None  # for how many seconds, once one is due
        self.breakdown = None  # a FailureReason for it, even if its command succeeds
        self.is_lost = False  # its instances vanish, and nothing on them has time to act
        self.was_signalled = False
        self.was_killed = False  # it outlasted the grace after SIGTERM

        self.is_warm = False  # it runs on another job's pool
        self.may_keep_pool = False
        self.pool = self.pool_since = self.pool_until = self.reused_by = None

    @property
    def is_live(self):
        return self.status in ("InProgress", "Stopping")

    @property
    def is_listed(self):
        return time.time() >= self.listed

    @property
    def holds_quota(self):
        return time.time() < self.released

    @property
    def secondary(self):
        return self.transitions[-1]["Status"]

    @property
    def training_s(self):
        return sum((end or time.time()) - start for start, end in self.spans)

    @property
    def billable_s(self):
        share = SPOT_SHARE if self.is_spot else 1
        return max(1, round(self.training_s * share)) if self.spans else 0

    @property
    def retained_s(self):
        return round((self.pool_until or time.time()) - self.pool_since) if self.pool_since else 0

    @property
    def pool_key(self):
        """Equal for jobs that can share a pool."""
        resources, request = self.request["ResourceConfig"], self.request
        disk = [resources.get(key) for key in ("VolumeSizeInGB", "VolumeKmsKeyId")]
        flags = ("EnableNetworkIsolation", "EnableInterContainerTrafficEncryption")
        network = [request.get("VpcConfig"), *(request.get(flag, False) for flag in flags)]
        return [request["RoleArn"], self.type, self.count, self.is_spot, disk, network]

    def summary(self):
        pool = present(
            Status=self.pool,
            ResourceRetainedBillableTimeInSeconds=self.retained_s if self.pool_since else None,
            ReusedByJob=self.reused_by,
        )
        return present(
            TrainingJobName=self.name,
            TrainingJobArn=self.arn,
            CreationTime=round(self.created, 3),
            LastModifiedTime=round(self.modified, 3),
            TrainingEndTime=round(self.ended, 3) if self.ended and self.started else None,
            TrainingJobStatus=self.status,
            SecondaryStatus=self.secondary,
            WarmPoolStatus=pool or None,
        )

    def description(self):
        is_billed = self.ended and self.started
        echoed = {key: self.request[key] for key in ECHOED.split() if key in self.request}
        return present(
            **(echoed | self.summary()),
            ModelArtifacts={"S3ModelArtifacts": f"{self.output}/model.tar.gz"},
            SecondaryStatusTransitions=[dict(transition) for transition in self.transitions],
            FailureReason=self.failure,
            TrainingStartTime=self.started and round(self.started, 3),
            TrainingTimeInSeconds=max(1, round(self.training_s)) if self.started else None,
            BillableTimeInSeconds=self.billable_s if is_billed else None,
        )

    def enter(self, secondary):
        with self.account.lock:
            self.modified = time.time()
            now = round(self.modified, 3)
            if self.transitions:
                self.transitions[-1]["EndTime"] = now
            message = MESSAGES.get(secondary, f"Training job {secondary.lower()}")
            self.transitions.append(
                {"Status": secondary, "StartTime": now, "StatusMessage": message}
            )

    def stop(self, reason="Stopped"):
        with self.account.lock:
            if self.status == "InProgress":
                self.status, self.stop_reason, self.stop_asked = "Stopping", reason, time.time()
                self.enter("Stopping")

    def proceed(self, secondary):
        """Enters that stage and returns true, unless the job is being stopped."""
        with self.account.lock:
            if not self.stop_reason:
                self.enter(secondary)
            return not self.stop_reason

    def wait(self, is_over):
        """Until `is_over(seconds so far)`, which reads the settings anew each time."""
        began = time.time()
        while not (is_over(time.time() - began) or self.account.is_closed):
            limits = self.request["StoppingCondition"]
            if self.training_s > limits.get("MaxRuntimeInSeconds", 86400):
                self.stop("MaxRuntimeExceeded")
            if time.time() - self.created > limits.get("MaxWaitTimeInSeconds", math.inf):
                self.stop("MaxWaitTimeExceeded")
            time.sleep(TICK_S)

    def live(self):
        failure = self.provision()
        while not (failure or self.stop_reason or self.account.is_closed):
            failure = self.train()
            if self.interruption is None or self.stop_reason:
                break
            self.wait(lambda so_far_s: self.stop_reason or so_far_s >= self.interruption)
            self.interruption = failure = None
            if self.proceed("Starting"):
                failure = self.provision()
        if self.stop_reason:
            self.wait(lambda so_far_s: so_far_s >= self.settings.stop_s)
        self.finish(None if self.stop_reason else failure)
        self.keep_pool()

    def provision(self):
        """Returns why it failed, if it did."""
        settings = self.settings
        if self.is_foreign:
            return None
        delay = "warm_start_s" if self.is_warm else "start_s"
        self.wait(lambda so_far_s: self.stop_reason or so_far_s >= getattr(settings, delay))

        def has_capacity():
            return self.is_warm or self.type not in settings.sold_out

        if not has_capacity() and self.proceed("Pending"):
            self.wait(lambda s: self.stop_reason or has_capacity() or s >= settings.pending_s)
            if not has_capacity():
                return NO_CAPACITY
        return None

    def train(self):
        """One stay on instances. Returns why it failed, if it did."""
        with self.account.lock:
            if not self.proceed("Downloading"):
                return None
            self.started = self.started or time.time()
            self.spans.append([time.time(), None])
            self.pool = "InUse" if self.may_keep_pool else None
        image = self.request["AlgorithmSpecification"]["TrainingImage"]
        if image in self.settings.missing:
            return f"ClientError: API error (404): manifest for {image} not found"
        if self.is_foreign:
            self.proceed("Training")
            self.wait(lambda _: self.stop_reason)
            return None

        folder = self.account.folder / self.name / str(len(self.spans))
        hosts = [f"algo-{number}" for number in range(1, self.count + 1)]
        containers = [Container(folder / h, h, self.request, self.account.s3) for h in hosts]
        try:
            failure = self.run(containers) if self.proceed("Training") else None
        finally:
            for container in containers:
                container.end()
                container.sync_checkpoints()
        if self.interruption is not None and not self.stop_reason:
            self.spans[-1][1] = time.time()
            return None
        self.proceed("Uploading")
        for name, source in [("model", "model"), ("output", "output/data")]:
            if packed := archive(container.ml / source for container in containers):
                self.account.s3.put(f"{self.output}/{name}.tar.gz", packed)
        self.wait(lambda so_far_s: so_far_s >= self.settings.upload_s)
        return failure

    def run(self, containers):
        env = self.account.job_env | self.request.get("Environment", {})
        env |= {"TRAINING_JOB_NAME": self.name, "TRAINING_JOB_ARN": self.arn}
        for container in containers:
            epoch = int(time.time())
            while f"{self.name}/{container.host}-{epoch}" in self.account.logs.streams:
                epoch += 1
            stream = f"{self.name}/{container.host}-{epoch}"
            container.start(env, functools.partial(self.account.write_log, stream))
        synced_s = 0

        def is_over(so_far_s):
            nonlocal synced_s
            if so_far_s > synced_s + SYNC_S:
                synced_s = so_far_s
                for container in containers:
                    container.sync_checkpoints()
            statuses = [container.status for container in containers]
            return any(statuses) or None not in statuses or self.is_lost

        def must_end():
            return self.stop_reason or self.interruption is not None

        self.wait(lambda _: all(c.has_entered or c.status is not None for c in containers))
        assert all(c.has_entered for c in containers) or self.account.is_closed, "no namespaces"
        # No real stop follows the start so closely that a shell has not yet set its traps.
        self.wait(lambda so_far_s: is_over(so_far_s) or (must_end() and so_far_s > 0.3))
        if must_end():
            for container in containers:
                container.terminate()
            self.was_signalled = True
            synced_s = 0
            self.wait(lambda so_far_s: is_over(so_far_s) or so_far_s > self.settings.grace_s)
            self.was_killed = not is_over(0)
        for container in containers:
            if container.status:
                return f"AlgorithmError: {container.failure()}, exit code: {container.status}"
        return self.breakdown

    def lose(self, reason):
        self.breakdown, self.is_lost = reason, True

    def interrupt(self, for_s):
        """Takes the spot instances away, and gives new ones after so long."""
        with self.account.lock:
            assert self.is_spot and self.secondary == "Training", self.description()
            self.interruption = for_s
            self.enter("Interrupted")

    def finish(self, failure):
        with self.account.lock:
            if self.stop_reason:
                failure = None
            self.ended, self.failure = time.time(), failure
            if self.spans:
                self.spans[-1][1] = self.spans[-1][1] or self.ended
            self.status = "Stopped" if self.stop_reason else "Failed" if failure else "Completed"
            self.enter(self.stop_reason or self.status)
            is_healthy = not failure or failure.startswith(("AlgorithmError", "ClientError"))
            if self.may_keep_pool and is_healthy and (self.started or self.is_warm):
                self.pool = "InUse"
                if not self.settings.pool_lag_s:
                    self.offer_pool()
            else:
                self.pool = "Terminated" if self.keep_alive_s and self.started else None
                self.released = self.ended + self.settings.release_s

    def offer_pool(self):
        with self.account.lock:
            self.pool, self.pool_since = "Available", time.time()
            self.modified = self.pool_since

    def keep_pool(self):
        if self.pool == "InUse":
            self.wait(lambda so_far_s: so_far_s >= self.settings.pool_lag_s)
            self.offer_pool()
        self.wait(lambda _: self.pool != "Available" or self.retained_s > self.keep_alive_s)
        self.end_pool()

    def end_pool(self, heir=None):
        with self.account.lock:
            if self.pool == "Available":
                self.modified = self.pool_until = time.time()
                self.pool, self.reused_by = ("Reused", heir.name) if heir else ("Terminated", None)
                self.released = self.pool_until + (0 if heir else self.settings.release_s)
