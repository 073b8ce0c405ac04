"""The dashboard while a run goes on: following it, changing it, and losing sight of it."""

import contextlib
import re

import pytest
from api import Api
from browser import button, card, cells, expect, expect_rows, ink
from gpus import Gpus, gpu_states
from support import FOREVER, hold, sh, wait_until

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("browser")]


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_run_is_followed(besom, api, tabs):
    bar = r"printf '\033[32m10%%\033[0m of a long line\r\033[K'"
    script = f"echo loss=7; {bar}; {hold('more')}; echo 100%; echo loss=5; {hold('end')}"
    tuner = besom.start_run("--name live --trials 2 -p x=1..9", sh(script))
    besom.await_reports(1)
    page = tabs.open(api.link, experiment="live", trial=1)
    expect(cells(page, "value")).to_have_text(["7"])
    besom.touch("more")
    expect(cells(page, "value")).to_have_text(["5"])
    expect(page.locator("pre")).to_have_text(re.compile(r"^loss=7\n100%\nloss=5\n$"))
    expect(card(page, "Best so far")).to_be_hidden()
    besom.touch("end")
    tuner.wait()
    expect(cells(page, "state")).to_have_text(["done", "done"])
    expect(page.get_by_role("banner").first).to_contain_text("finished")
    expect(page.locator("[data-best]")).to_have_text("5")
    wait_until(lambda: ink(page, "Best so far"), "the first chart of scores")


def test_trials_move_off_a_gpu_that_is_drained(besom, api, tabs):
    gpus = Gpus(besom, 3)
    gpus.occupy(2, pid=4242, bytes="20G")
    script = sh(f"{hold('go-{trial}')}; echo loss=1")
    tuner = besom.start_run("--name live --trials 4 -j 3 --search random -p x=1..999", script)
    besom.await_trials(running=2)
    page = tabs.open(api.link, experiment="live", tab="capacity")
    tiles = [page.locator(f'[data-gpu="{gpu}"]') for gpu in range(3)]
    expect(tiles[2]).to_contain_text(re.compile("taken.*20 GB of 80 GB.*pid 4242"))
    moved, stayed = (int(tile.get_by_role("link").inner_text().split()[1]) for tile in tiles[:2])

    page.get_by_role("switch", name="Use GPU 0").click()
    expect(tiles[0]).to_contain_text("draining")
    button(tiles[0], "Stop its trials now").click()
    expect(tiles[0]).to_contain_text(re.compile("drained.*No trial"))
    expect(card(page, "Why trials wait")).to_contain_text("GPU 0 is drained")
    besom.touch(f"go-{stayed}")
    expect(tiles[1].get_by_role("link")).to_have_text([f"trial {moved}"])
    assert gpu_states(besom) == ["drained", "in use", "taken"]
    expect(card(page, "Timeline").locator(".place")).to_have_text(["GPU 0", "GPU 1"])
    assert ink(page, "Timeline")

    page.get_by_role("switch", name="Use GPU 0").press("Space")
    expect(tiles[0].get_by_role("link")).to_have_text(["trial 3"])
    for trial in range(1, 5):
        besom.touch(f"go-{trial}")
    tuner.wait()


def test_limits_change_and_trials_and_the_run_stop(besom, api, tabs):
    script = sh(f"[ {{trial}} = 1 ] || {FOREVER}; echo loss=1")
    tuner = besom.start_run("--name live --trials 9 --cpus 0.1 --memory 1M -p x=1..99", script)
    besom.await_trials(done=1, running=1)
    page = tabs.open(api.link, experiment="live")
    tabs.excuse("400")
    button(page, "Limits").click()
    page.locator("[name=trials]").fill("1")
    button(page, "Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 trials have begun already")
    page.locator("[name=trials]").fill("12")
    page.locator("[name=parallel]").fill("2")
    confirm(page, "Apply")
    expect(card(page, "Summary")).to_contain_text(re.compile("1 of 12 trials.*2 running"))

    page.locator('[data-trial="2"]').click()
    button(page, "Stop trial").click()
    confirm(page, "Stop trial")
    expect(page.locator('[data-trial="2"]')).to_contain_text("cancelled")

    button(page, "Stop run").click()
    confirm(page, "Cancel")
    assert besom.status()["state"] == "running"
    button(page, "Stop run").click()
    confirm(page, "Stop run")
    tuner.wait()
    button(page, "Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"besom resume \S+live --trials"))


def test_failures_are_rerun_and_a_point_is_queued(besom, api, tabs):
    script = f"[ {{trial}} != 2 ] || {hold('go')}; [ -e mended ] || exit 3; echo loss={{x}}"
    flags = "--name live --trials 3 -p x=0.0..1.0 -p act=relu,tanh -p fast=on/off"
    tuner = besom.start_run(flags, sh(script))
    besom.await_trials(failed=1, running=1)
    page = tabs.open(api.link, experiment="live", trial=1)
    expect(page.get_by_role("complementary")).to_contain_text(besom.trials()[0]["error"])
    besom.touch("mended")
    button(page, "Rerun 1 failed").click()
    confirm(page, "Rerun")

    tabs.excuse("400")
    button(page, "Queue a variant").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").fill("7")
    button(dialog, "Queue").click()
    expect(dialog.get_by_role("alert")).to_contain_text("7")
    dialog.get_by_role("textbox").fill("0.125")
    dialog.get_by_role("combobox").first.select_option("tanh")
    dialog.get_by_role("combobox").last.select_option("on")
    confirm(page, "Queue")
    besom.touch("go")
    tuner.wait()
    expect(cells(page, "state")).to_have_text(["done"] * 3)
    assert besom.trials()[2]["params"] == {"x": 0.125, "act": "tanh", "fast": True}


def test_quota_machines_and_cost_are_shown(besom, api, tabs):
    besom.run("--name live --trials 1 -p x=1..9", sh("echo loss=1"))
    billed = api.get("live/capacity") | {
        "quotas": [{"name": "ml.g5.xlarge", "limit": 4, "ours": 3}],
        "machines": [{"id": "i-01", "type": "g5.xlarge", "state": "busy", "price_per_hour": 1.006}],
        "cost": 1234.5,
        "price_per_hour": 3.018,
    }
    tabs.context.route("**/capacity", lambda route: route.fulfill(json=billed))
    page = tabs.open(api.link, experiment="live", tab="capacity")
    expect(card(page, "Quota").get_by_role("cell")).to_have_text(["ml.g5.xlarge", "3", "4", ""])
    expect(card(page, "Machines")).to_contain_text("i-01g5.xlargebusy$1.01")
    expect(page.get_by_role("main")).to_contain_text("Cost so far$1,234.50$3.02 an hour now")


def test_a_lost_server_is_named_and_found_again(besom, tabs):
    besom.run("--name live --trials 1 -p x=1..9", sh("echo loss={trial}"))
    tabs.excuse("(net::ERR_|401)")
    with contextlib.closing(Api.start(besom)) as first:
        page = tabs.open(first.link, experiment="live")
        tabs.context.set_offline(True)
        expect(page.get_by_text("Not connected")).to_be_visible()
        besom("resume --trials 2")
        tabs.context.set_offline(False)
        expect_rows(page, [1, 2])
        expect(page.get_by_text("Not connected")).to_be_hidden()
    expect(page.get_by_text("Not connected")).to_be_visible()
    expect_rows(page, [1, 2])


def test_a_wrong_token_is_asked_for_again(besom, api, tabs):
    besom.run("--name live --trials 1 -p x=1..9", sh("echo loss=1"))
    tabs.excuse("401")
    page = tabs.open(api.link.replace(api.token, "stale"), experiment="live")
    field = page.get_by_label("Link or token")
    field.fill("guess")
    field.press("Enter")
    expect(page.get_by_text("That is not the token")).to_be_visible()
    field.fill(api.link)
    field.press("Enter")
    expect_rows(page, [1])


def test_a_name_that_is_used_again_starts_over(besom, api, tabs):
    besom.run("--name live --trials 3 -p x=1..9", sh("echo loss={trial}"))
    tabs.excuse("(404|500)")
    page = tabs.open(api.link, experiment="live")
    expect_rows(page, [1, 2, 3])
    (besom.folder / "besom-runs/live").rename(besom.folder / "gone")
    expect(page.get_by_text("No such experiment")).to_be_visible()
    besom.run("--name live --trials 1 -p other=4,5", sh("echo loss=8"))
    expect(cells(page, "value")).to_have_text(["8"])
    expect(cells(page, "p.other")).to_have_count(1)
