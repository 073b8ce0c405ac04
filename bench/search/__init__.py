"""How good the searchers are, and how fast, beside other tuners on the same tasks."""
