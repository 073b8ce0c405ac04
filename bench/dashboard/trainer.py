"""A reused worker whose made-up loss depends on its parameters, as a real one does."""

import json
import math
import os
import random

EPOCHS = 10

for line in os.fdopen(int(os.environ["BESOM_TRIALS_FD"])):
    params = json.loads(line)["params"]
    floor = 0.1 * (math.log10(params["lr"]) + 3) ** 2 + (params["dropout"] - 0.2) ** 2
    floor += 0.3 / params["layers"] + 0.05 * (params["act"] == "tanh") + random.random() / 20
    lines = (f"epoch={epoch} loss={floor + 1 / epoch:.5f}" for epoch in range(1, EPOCHS + 1))
    print("\n".join(lines), flush=True)
