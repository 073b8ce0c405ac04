"""What Ray's own demand scheduler would buy, with no cap on the speed of upscaling."""

from ray.autoscaler._private.node_provider_availability_tracker import NodeAvailabilitySummary
from ray.autoscaler._private.resource_demand_scheduler import ResourceDemandScheduler
from ray.autoscaler.tags import TAG_RAY_NODE_KIND, TAG_RAY_USER_NODE_TYPE

from bench.fleet.cases import Case, Shape


class Provider:
    """Knows a head with no resources, and a worker for each room."""

    def node_tags(self, node: str) -> dict[str, str]:
        kind = "head" if node == "head" else "worker"
        return {TAG_RAY_NODE_KIND: kind, TAG_RAY_USER_NODE_TYPE: kind}

    def internal_ip(self, node: str) -> str:
        return node


def resources(shape: Shape) -> dict[str, float]:
    named = {"CPU": shape[0], "GPU": shape[1], "memory": shape[2] * 2**30}
    return {name: amount for name, amount in named.items() if amount}


def price(case: Case) -> float | None:
    """None if it does not serve all trials."""
    free = {f"room-{i}": resources(room) for i, room in enumerate(case["rooms"])}
    free["head"] = {}
    types = {
        str(index): {"resources": resources(shape), "max_workers": most}
        for index, (shape, _, most) in enumerate(case["types"])
    }
    types |= {kind: {"resources": {}, "max_workers": 0} for kind in ("head", "worker")}
    most = case["most"] + len(case["rooms"])
    scheduler = ResourceDemandScheduler(Provider(), types, most, "head", upscaling_speed=99999)
    processes = [
        resources(shape)
        for trials, bundles in case["demands"]
        for count, shape in bundles
        for _ in range(trials * count)
    ]
    bought, left = scheduler.get_nodes_to_launch(
        list(free), {}, processes, free, [], {}, [], NodeAvailabilitySummary({})
    )
    cost = sum(count * case["types"][int(name)][1] for name, count in bought.items())
    return None if left else float(cost)
