"""Shows Ray's autoscaler the trials that besom holds back, each as a placement group.

A group takes all of its bundles or none, and one that finds room gives it back at once.
The arguments are the seconds to go on for, and the trials as JSON lists of [count, resources].
"""

import json
import sys
import time

import ray
from ray.util import placement_group, remove_placement_group

ray.init(log_to_driver=False)
deadline = time.monotonic() + float(sys.argv[1])
trials = [
    [each for n, each in trial if each for _ in range(n)] for trial in json.loads(sys.argv[2])
]
groups = {}
while time.monotonic() < deadline:
    for index, bundles in enumerate(trials):
        if index not in groups:
            groups[index] = placement_group(bundles)
    time.sleep(1)
    for index, group in list(groups.items()):
        if ray.util.placement_group_table(group)["state"] == "CREATED":
            remove_placement_group(groups.pop(index))
    time.sleep(2)
