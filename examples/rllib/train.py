"""Train RLlib's PPO on CartPole: on a Ray of its own, or as a job on the cluster that runs it."""

import argparse
import os
import tempfile

import ray
from ray.rllib.algorithms.ppo import PPO, PPOConfig

OBJECT_STORE_BYTES = 100_000_000  # left alone, every Ray would claim 30% of the machine's memory


def start_ray(config: PPOConfig, folder: str) -> None:
    """Starts a Ray that is just big enough, so that several can share a machine."""
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:  # this is a Ray job
        ray.init()
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(
        address="local",
        num_cpus=int(PPO.default_resource_request(config.to_dict()).required_resources["CPU"]),
        num_gpus=0,
        object_store_memory=OBJECT_STORE_BYTES,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=folder,
    )


def main() -> None:
    # The flags are keys of PPOConfig, with its defaults.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=5e-5)
    parser.add_argument("--gamma", type=float, default=0.99, help="discount factor")
    parser.add_argument("--num_epochs", type=int, default=30, help="passes over each batch")
    parser.add_argument("--train_batch_size_per_learner", type=int, default=4000)
    parser.add_argument("--num_env_runners", type=int, default=2, help="processes that play")
    parser.add_argument("--iterations", type=int, default=10, help="batches to train on")
    settings = vars(parser.parse_args())
    iterations = settings.pop("iterations")
    config = PPOConfig().environment("CartPole-v1").update_from_dict(settings)

    # Ray puts sockets in this folder, and a socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        start_ray(config, folder)
        algorithm = config.build_algo()
        for iteration in range(1, iterations + 1):
            mean = algorithm.train()["env_runners"]["episode_return_mean"]
            print(f"iteration={iteration} episode_return_mean={mean:.2f}")
        algorithm.stop()
        ray.shutdown()


if __name__ == "__main__":
    main()
