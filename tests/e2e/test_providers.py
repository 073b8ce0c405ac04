"""The contract of src/fleet/provider.h, which every cloud's provider keeps.

A cloud joins by its name in CLOUDS, and a subclass of engines.machines.Cloud in engines/NAME.py.
These tests use only what that base class has. What only one cloud has is in a file of its own,
which drives the provider in the same way, through providers.py.
"""

import time

import pytest
from engines import machines
from engines.machines import USER
from providers import Provider
from support import column, wait_until

CLOUDS = ["ec2", "gce"]
pytestmark = [pytest.mark.heavy, pytest.mark.parametrize("name", CLOUDS)]


@pytest.fixture
def cloud(name, tmp_path_factory, request):
    real = "real_machines" in request.node.name
    with machines.running(name, tmp_path_factory.mktemp(name), real=real) as running:
        yield running


@pytest.fixture
def unprepared(besom, cloud):
    return Provider(besom, cloud)


@pytest.fixture
def provider(unprepared):
    unprepared.prepare()
    return unprepared


def ids(answer):
    return sorted(column(answer["machines"], "id"))


def test_a_survey_tells_each_types_size_and_changes_nothing(unprepared, cloud):
    facts = unprepared("survey")["facts"]
    assert facts["zones"] == list(cloud.zones)
    types = facts["types"] | {"head": facts["head"]}
    has = {name: each["resources"] for name, each in types.items()}
    sizes = {name: (each["CPU"], each.get("GPU", 0)) for name, each in has.items()}
    assert sizes == {"head": (2, 0), "cpu": (4, 0), "gpu": (32, 16), "spot": (2, 0)}
    assert has["gpu"]["memory"] > has["cpu"]["memory"] > 1 << 30
    assert all("price_per_hour" in each for each in types.values())
    assert not cloud.leftovers()
    assert not cloud.launches


def test_a_survey_refuses_a_type_or_a_zone_that_does_not_exist(unprepared, cloud):
    config = cloud.node_config()
    key = "machineType" if "machineType" in config else "InstanceType"
    unprepared.describe({"odd": {"node_config": config | {key: "z9-huge"}, "max_workers": 1}})
    assert "z9-huge" in unprepared("survey", "refused")["trouble"]

    zone = cloud.zones[0][:-1] + "z"
    unprepared.describe({}, provider=cloud.provider() | {"availability_zone": zone})
    assert zone in unprepared("survey", "refused")["trouble"]


def test_preparing_twice_is_as_once_and_unpreparing_leaves_nothing(provider, cloud):
    made = cloud.leftovers()
    provider.prepare()
    assert cloud.leftovers() == made
    provider.launch()
    (head,) = provider.await_states("running")
    ports = cloud.open_ports(cloud.head())
    reached = [port for port in (22, 6379, 8265, 10001) if any(a <= port <= b for a, b in ports)]
    assert reached == [22]

    provider("remove", machine=head)
    provider.await_states()
    provider.setup["facts"] = None
    for _ in range(2):
        provider("unprepare")
        assert not cloud.leftovers()


def test_launched_machines_are_listed_across_pages_and_no_others(provider, cloud):
    others = [cloud.bystander(), cloud.bystander("other"), cloud.bystander("test2")]
    before = time.time()
    orders = [provider.order(), provider.order("gpu", 4, zone=cloud.zones[1])]
    answers = provider.answers(orders[0] | {"then": "go on"}, orders[1])
    listed = provider.await_states(*["running"] * 5)
    assert sorted(column(listed, "id")) == sorted(ids(answers[0]) + ids(answers[1]))
    for machine in listed:
        (instance,) = [each for each in cloud.launches if each.id == machine["id"]]
        order = orders[0 if instance.is_head else 1]
        assert machine["is_head"] == instance.is_head
        assert instance.hardware.gpus == (0 if instance.is_head else 16)
        assert all(machine[key] == order[key] for key in ("type", "token", "zone"))
        assert machine["private_ip"] == instance.private_ip
        assert machine["public_ip"] == instance.public_ip
        assert int(before) <= machine["launched"] <= time.time()
    assert cloud.head().public_ip
    assert all(each.state != "gone" for each in others)

    provider.describe({"cpu": cloud.node_type()})
    assert column(provider.listed().values(), "type") == [None] * 5


def test_an_order_is_served_once_however_often_it_is_repeated(provider, cloud):
    cloud.listing_delay_s = 1000
    order = provider.order("cpu", 3)
    cloud.lose_replies(10**6)
    assert provider(verdict=None, **order)["verdict"] == "unsure"
    cloud.lose_replies(1)
    first, second = provider(**order), provider(**order)
    assert ids(first) == ids(second) == sorted(each.id for each in cloud.launches)
    assert len(cloud.launches) == 3

    provider("remove", machine=first["machines"][0])
    provider(verdict=None, **order)
    assert len(cloud.launches) == 3


def test_a_stock_out_is_of_one_zone_and_may_leave_part_of_an_order(provider, cloud):
    cloud.run_out(zone=cloud.zones[0], gpus=16, after=2)
    assert len(provider.launch("gpu", 3, verdict=None)["machines"]) == len(cloud.launches) == 2
    assert not provider.launch("gpu", verdict="no stock")["machines"]
    provider.launch("gpu", zone=cloud.zones[1])
    provider.launch("cpu")


def test_a_quota_is_told_from_a_stock_out(provider, cloud):
    cloud.cpu_quota = 8
    assert len(provider.launch("cpu", 3, verdict=None)["machines"]) == len(cloud.launches) == 2
    assert not provider.launch("cpu", zone=cloud.zones[1], verdict="no quota")["machines"]


def test_the_head_stops_starts_and_goes_and_each_may_be_repeated(provider, cloud):
    provider.launch()
    (head,) = provider.await_states("running")
    assert "has booted" in provider("console", machine=head)["text"]
    for action, states in (("stop", ["stopped"]), ("start", ["running"]), ("remove", [])):
        provider(action, machine=head)
        provider.await_states(*states)
        provider(action, machine=head)
    assert [(each.state, each.boots) for each in cloud.launches] == [("gone", 2)]


def test_someone_elses_machine_is_never_changed(provider, cloud):
    for theirs in (cloud.bystander(), cloud.bystander("other")):
        wait_until(lambda it=theirs: it.state == "running" and cloud.is_listed(it), "the bystander")
        machine = {"id": theirs.id, "zone": theirs.zone}
        provider.answers({"do": "stop", "machine": machine}, {"do": "remove", "machine": machine})
        assert theirs.state == "running"


def test_a_reclaimed_machine_is_marked_or_gone_and_a_dud_shows_its_console(provider, cloud):
    cloud.never_boot()
    provider.launch("spot")
    (machine,) = provider.await_states("running")
    assert "Kernel panic" in provider("console", machine=machine)["text"]
    assert not machine["was_reclaimed"]
    cloud.reclaim(cloud.workers()[0])
    provider.await_states()
    assert all(column(provider("list")["machines"], "was_reclaimed"))


def test_the_head_launches_with_its_own_credentials(provider, cloud):
    provider.launch()
    provider.await_states("running")
    for variable in cloud.laptop_env():
        del provider.besom.env[variable]
    provider.besom.env |= cloud.machine_env()
    provider.setup |= {"is_on_head": True, "public_key": None}
    (worker,) = provider.launch("cpu")["machines"]
    provider.await_states("running", "running")
    provider("remove", machine=worker)
    provider.await_states("running")


def test_a_provider_may_be_freed_with_calls_under_way(provider):
    calls = [{"do": "survey", "then": "go on"}, provider.order("cpu", 2, then="free")]
    assert provider.answers({"do": "list"}, *calls)[0]["verdict"] == "ok"  # and nothing leaks


def test_on_real_machines_a_script_runs_once_and_a_worker_removes_itself(provider, cloud, besom):
    besom.spawn("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").wait()
    provider.setup["public_key"] = besom.lines("key.pub")[0]
    provider.launch(script='echo "it\'s $(id -u)" >>/var/runs; echo over\n')
    (head,) = provider.await_states("running")
    wait_until(lambda: "over" in provider("console", machine=head)["text"], "the head's script")
    provider("stop", machine=head)
    provider.await_states("stopped")
    provider("start", machine=head)
    (head,) = provider.await_states("running")

    provider.launch("cpu", script=provider("list")["self_removal"])
    wait_until(lambda: cloud.launches[1].state == "gone", "the worker to remove itself")

    options = "-F none -i key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    ssh = ["ssh", *options.split(), f"{USER}@{head['public_ip']}", "cat /var/runs"]
    assert wait_until(lambda: provider.besom.spawn(*ssh).wait(None).out, "sshd") == "it's 0\n"
