"""Runs a script as Ray jobs, a few at once, with nothing but the Jobs API.

The arguments are the dashboard's address, the trials, how many at once, and the script.
"""

import json
import os
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

POLL_S = 0.1  # faster takes more from Ray's head than it gains


def ask(path: str, body: dict[str, Any] | None = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{sys.argv[1]}/api/jobs/{path}", data, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def run_job(_: int) -> tuple[str, str]:
    name = ask("", {"entrypoint": sys.argv[4], "entrypoint_num_cpus": 1})["submission_id"]
    while ask(name)["status"] in ("PENDING", "RUNNING"):
        time.sleep(POLL_S)
    return name, ask(f"{name}/logs")["logs"]


if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[3])) as pool:
        for name, log in pool.map(run_job, range(int(sys.argv[2]))):
            print(name, *(line for line in log.splitlines() if line.startswith("loss=")))
