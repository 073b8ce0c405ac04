"""What the HTTP API reads and changes."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import openapi_spec_validator
import pytest
from api import Api
from gpus import Gpus
from huge import PART, TRIALS, make_huge
from support import FOREVER, column, hold, sh, wait_until

SPACE = "-p x=1..90 -p lr=log:1e-4..1.0 -p act=relu,null -p amp=on/off -p epochs=3"
CURVE = sh("for e in 1 2 3 4 5; do echo epoch=$e loss=$(({x} + 10 - e)); done")


def follow(api, name, known, revision=0):
    """Brings `known` up to date as a client would, and returns the new revision."""
    reply = api.get(f"{name}/changes?since={revision}")
    known.update((trial["id"], trial) for trial in reply["trials"])
    return follow(api, name, known, reply["revision"]) if reply["more"] else reply["revision"]


def test_its_description_is_valid(api):
    openapi_spec_validator.validate(api.description)


def test_it_says_what_the_commands_say(besom, api):
    assert api.get() == {"experiments": [], "home": str(besom.folder / "besom-runs")}
    besom.run(f"--name a --trials 12 {SPACE}", CURVE)
    trials = besom.trials()

    assert api.get()["experiments"] == [besom.status()]
    assert api.get("a/trials")["trials"] == trials
    assert api.get("a/trials?after=9&limit=2")["trials"] == trials[9:11]
    assert api.get("a/trials?order=best&limit=3")["trials"] == besom.trials("--top 3")
    assert api.get("a/trials?state=failed,running")["trials"] == []
    best = besom("best --json").json
    assert api.get("a/best")["trials"] == [best]
    assert api.get("a/importance")["objectives"] == besom("importance --json").json_lines
    command = api.get(f"a/trials/{best['id']}")["command"]
    assert command == f"cd {besom.folder} && {besom('best --command').out.strip()}"
    assert not api.get("a/capacity")["is_live"]


def test_it_describes_the_parameters_and_settings(besom, api):
    besom.run(f"--name a --trials 1 --time 2h {SPACE}", CURVE)
    experiment = api.get("a")
    x, lr, act, amp, epochs = experiment["parameters"]
    assert (x["kind"], x["low"], x["high"], x["log"]) == ("int", 1, 90, False)
    assert (lr["kind"], lr["low"], lr["step"], lr["log"]) == ("float", 1e-4, None, True)
    assert [p["choices"] for p in (act, amp, epochs)] == [["relu", None], [False, True], [3]]
    assert {"trials": "1", "time": "2h00m", "cost": None}.items() <= experiment["settings"].items()
    assert api.get("a/importance") == {"objectives": []}


def test_a_thinned_curve_keeps_its_ends(besom, api):
    besom.run("--name a --trials 1 -p x=0", CURVE)
    [whole], [thin] = (api.get(f"a/curves?trials=1{q}")["curves"] for q in ("", "&points=3"))
    assert whole["points"] == besom.trials("--curves")[0]["curve"]
    assert thin == {"trial": 1, "objective": "loss", "points": [[1, 9], [3, 7], [5, 5]]}


def test_changes_bring_only_what_is_new(besom, api):
    script = f"[ {{trial}} = 3 ] && {{ {hold('go')}; echo loss=5; {hold('end')}; }}; echo loss=1"
    tuner = besom.start_run("--name a --trials 3 -p x=1..9", sh(script))
    besom.await_trials(done=2, running=1)
    known = {}
    revision = follow(api, "a", known)
    assert api.get(f"a/changes?since={revision}&wait=1")["trials"] == []

    besom.touch("go")
    news = wait_until(lambda: api.get(f"a/changes?since={revision}&wait=1")["trials"], "a report")
    assert [(trial["id"], trial["value"]) for trial in news] == [(3, 5)]
    besom.touch("end")
    tuner.wait()
    follow(api, "a", known, revision)
    assert [known[id] for id in sorted(known)] == besom.trials()


@pytest.mark.heavy
def test_a_part_has_the_best_the_waiting_and_the_latest(besom, api):
    make_huge(besom)
    reply = json.loads(api.send("GET", "/api/experiments/huge/changes?part=1").text)
    latest = range(TRIALS - PART + 1, TRIALS - PART + 20_001)
    assert column(reply["trials"], "id") == [*range(1, 1001), 1500, *latest]
    assert (reply["part"], reply["more"]) == (PART, True)


def test_followers_of_a_busy_run_each_end_with_all_of_it(besom, api):
    tuner = besom.start_run(
        "--name a --trials 300 -j 2 --search random -p x=0.0..1.0", sh("echo loss={x}")
    )
    wait_until(lambda: api.get()["experiments"], "the experiment")

    def watch(_):
        known, reply = {}, {"revision": 0, "experiment": {"state": "running"}}
        while reply["experiment"]["state"] == "running":
            path = f"/api/experiments/a/changes?wait=1&since={reply['revision']}"
            reply = json.loads(api.send("GET", path).text)
            known.update((trial["id"], trial) for trial in reply["trials"])
        return [known[id] for id in sorted(known)]

    with ThreadPoolExecutor(4) as pool:
        views = list(pool.map(watch, range(4)))
    tuner.wait()
    assert views == [besom.trials()] * 4


def test_a_follower_hears_that_a_crash_left_trials_waiting(besom, api):
    tuner = besom.start_run("--name a --trials 1 -p x=1..9", sh(FOREVER))
    besom.await_trials(running=1)
    known = {}
    revision = follow(api, "a", known)
    tuner.kill()
    follow(api, "a", known, revision)
    assert known[1]["state"] == "waiting"


def test_a_log_comes_piece_by_piece_and_no_character_is_split(besom, api):
    script = rf"printf 'one\0\303'; {hold('go')}; printf '\251 two\n'; echo loss=1"
    tuner = besom.start_run("--name a --trials 1 -p x=1", sh(script))
    besom.await_trials(running=1)
    wait_until(lambda: api.get("a/trials/1/log")["text"], "output")
    first = api.get("a/trials/1/log")
    besom.touch("go")
    tuner.wait()
    rest = api.get(f"a/trials/1/log?cursor={first['cursor']}")
    assert (first["text"], rest["text"]) == ("one\ufffd", "é two\nloss=1\n")


def test_a_long_log_begins_near_its_end(besom, api):
    besom.run("--name a --trials 1 -p x=1", sh("seq 200000; echo loss=1"))
    log = api.get("a/trials/1/log")
    assert log["skipped"] and len(log["text"]) == 256 << 10
    assert log["text"].endswith("200000\nloss=1\n")


def test_it_steers_a_run(besom, api):
    script = f"[ {{trial}} = 1 ] && [ ! -e mended ] && exit 1; echo loss={{x}}; {FOREVER}"
    tuner = besom.start_run("--name a --trials 9 -p x=1..1000", sh(script))
    besom.await_trials(failed=1, running=1)
    besom.touch("mended")

    assert api.post("a/rerun", {}) == {"trials": [1]}
    queued = api.post("a/queue", {"params": {"x": 777}})["trial"]
    settings = {"parallel": 3, "trial_timeout": "1h"}
    assert api.post("a/set", {"settings": settings})["parallel"] == 3
    assert api.get("a")["settings"]["trial_timeout"] == "1h00m"
    besom.await_trials(failed=0, running=3)
    assert api.get(f"a/trials/{queued}")["params"] == {"x": 777}
    assert api.get("a/capacity")["parallel"] == 3

    api.post("a/stop", {"trial": 2})
    besom.await_trials(cancelled=1)
    api.post("a/stop", {})
    tuner.wait(None)
    assert besom.status()["state"] == "stopped"
    assert "`besom resume a`" in api.post("a/stop", {}, status=409)["error"]


def test_the_way_to_go_on_is_quoted_for_a_shell(besom, api):
    besom.run("--name 'a b'", sh("echo loss=1"))
    assert "`besom resume 'a b'`" in api.post("a%20b/stop", {}, status=409)["error"]


def test_it_drains_and_adds_gpus(besom, api):
    Gpus(besom, 2)
    tuner = besom.start_run("--name a --trials 9 -j 2 --gpus 1 -p x=1..99", sh(FOREVER))
    besom.await_trials(running=2)
    api.post("a/drain", {"gpus": "1", "now": True})
    besom.await_trials(running=1, waiting=1)
    capacity = api.get("a/capacity")
    assert column(capacity["gpus"], "state") == ["in use", "drained"]
    assert capacity["waits"] == besom("why --json").json_lines != []
    api.post("a/add", {"gpus": "1"})
    besom.await_trials(running=2)
    tuner.kill()


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("stop", {"trial": "1"}, "trial"),
        ("stop", {"trail": 1}, "trail"),
        ("stop", {"trial": 0}, "trial"),
        ("stop", [], "JSON object"),
        ("set", {"settings": {"command": "touch ran"}}, "cannot"),
        ("set", {"settings": {"parallel": "many"}}, "many"),
        ("queue", {"params": {"x": "1; touch ran"}}, "touch ran"),
    ],
)
def test_a_mistaken_command_changes_nothing(besom, api, route, body, cause):
    tuner = besom.start_run("--name a --trials 9 -p x=1..99", sh(FOREVER))
    besom.await_trials(running=1)
    before = api.get("a")
    assert cause in api.post(f"a/{route}", body, status=400)["error"]
    assert [api.get("a")[key] for key in ("trials", "file")] == [before["trials"], before["file"]]
    tuner.kill()


def test_a_mistaken_query_is_named(besom, api):
    besom.run("--name digits --trials 1 -p x=1", CURVE)
    for route, status, cause in [
        ("digit", 404, "did you mean 'digits'"),
        ("digits/trials/2", 404, "no trial 2"),
        ("digits/trials/0/log", 404, "no route"),
        ("digits/trials?limit=0", 400, "limit"),
        ("digits/trials?limt=1", 400, "did you mean 'limit'"),
        ("digits/trials?state=dome", 400, "did you mean 'done'"),
        ("digits/changes?since=-1&wait=1", 400, "since"),
        ("digits/changes?since=1&part=1", 400, "first request"),
        ("digits/curves?trials=1,x", 400, "ids"),
        ("digits/trials/1/log?cursor=5", 400, "cursor"),
        ("digits/stop", 405, "POST"),
    ]:
        assert cause in api.get(route, status=status)["error"], route


def test_a_damaged_experiment_hides_no_other(besom, api):
    for name in ("bad", "a b?é#"):
        besom.run(f"--name '{name}' --trials 1 -p x=1", CURVE)
    (besom.folder / "besom-runs/bad/results.db").write_text("no store" * 100)
    bad, good = api.get()["experiments"]
    assert "error" in bad and "results.db" in api.get("bad/changes?wait=1", status=500)["error"]
    assert api.get(quote(good["name"]))["name"] == "a b?é#"


def test_a_suspended_tuner_holds_up_no_reader(besom, api):
    tuner = besom.start_run("--name a --trials 1 -p x=1", sh(FOREVER))
    besom.await_trials(running=1)
    tuner.popen.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(api.send, "GET", "/api/experiments/a/capacity") for _ in range(6)]
        assert len(api.get("a/changes?wait=1")["trials"]) == 1
        assert not any(question.done() for question in asked)
        tuner.popen.send_signal(signal.SIGCONT)
    tuner.kill()


@pytest.mark.parametrize("flag", ["", "--detach"])
def test_a_run_can_serve_its_own_dashboard_until_it_ends(besom, flag):
    tuner = besom.start_run(f"--ui {flag} --name a --trials 1 -p x=1", sh(FOREVER))
    besom.await_trials(running=1)
    api = Api(re.search(r"dashboard: (\S+)", tuner.err)[1])
    api.post("a/stop", {})
    tuner.wait(None)
    besom.await_no_processes()
    kept = [path for path in (besom.folder / "besom-runs").rglob("*") if path.is_file()]
    assert not any(api.token.encode() in path.read_bytes() for path in kept)


def test_two_signals_at_once_end_it_as_one_of_them_would(besom):
    api = Api.start(besom)
    api.get()
    for number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
        api.process.popen.send_signal(number)
    assert api.process.wait(None).popen.returncode - 128 in (signal.SIGINT, signal.SIGTERM)


def test_the_dashboard_of_a_killed_run_ends_too(besom):
    tuner = besom.start_run("--ui --trials 1 -p x=1", sh(FOREVER))
    besom.await_trials(running=1)
    assert list(besom.processes().values()).count("besom") == 2
    tuner.kill()
    besom.await_no_processes()


def test_a_report_has_the_results_and_nothing_of_the_machine(besom):
    script = "echo private words; echo loss={x} '</script>' {word}"
    besom.run(
        "--name a --trials 9 -p x=1..99 -p 'word=</script>,<!--'",
        sh(script.replace("{word}", "'{word}'")),
    )
    assert besom("report").out == "a.html\n"
    html = (besom.folder / "a.html").read_text()
    replies = json.loads(re.search('id="report">(.*?)</script>', html)[1])
    assert replies["api/experiments/a/changes"]["trials"] == besom.trials()
    assert len(replies["api/experiments/a/curves"]["curves"]) == 9
    assert "private" not in json.dumps(replies) and str(besom.folder) not in html
    assert besom("report -o -").out == html


def test_a_report_replaces_only_a_report_unless_it_is_told_where(besom):
    besom.run("--name index --trials 1 -p x=1", CURVE)
    besom.write("index.html", "mine")
    assert "-o" in besom("report", status=2).err
    assert besom.lines("index.html") == ["mine"]
    besom("report -o index.html")
    besom("report")
