"""Ray Tune on a private Ray. Ray probes the network, so start this only through `bench.peers`."""

import tempfile
from pathlib import Path

import ray
from ray import tune

from bench.lab import SLOTS
from bench.tuners import arguments, record, run_trial


def main() -> None:
    variant, trials, script = arguments()
    # Ray puts sockets in this folder, and a socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short_path:
        ray.init(
            address="local",
            num_cpus=SLOTS,
            include_dashboard=False,
            object_store_memory=100_000_000,
            _node_ip_address="127.0.0.1",
            _temp_dir=short_path,
        )
        tuner = tune.Tuner(
            lambda config: {"loss": run_trial(script, config["x"])},
            param_space={"x": tune.uniform(0, 1)},
            tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=variant == "reuse_actors"),
            run_config=tune.RunConfig(storage_path=str(Path.cwd())),
        )
        record(tuner.fit, lambda: sum("loss" in each.metrics for each in tuner.get_results()))
        ray.shutdown()


if __name__ == "__main__":
    main()
