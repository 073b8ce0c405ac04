"""In the peers' Python: writes PEER.json, with that peer's price for each of cases.json."""

import importlib
import json
import sys
from pathlib import Path

peer = importlib.import_module(f"bench.fleet.{sys.argv[1]}")
cases = json.loads(Path("cases.json").read_text())
Path(f"{sys.argv[1]}.json").write_text(json.dumps([peer.price(case) for case in cases]))
