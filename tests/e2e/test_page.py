"""What the dashboard shows of results, and how one moves about in it."""

import json
import re
import shlex

import pytest
from browser import await_paint, button, card, cells, expect, expect_rows, ink
from huge import swell
from support import FOREVER, column, python, sh, wait_until

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("browser")]

GRID = "--name grid --search grid -p x=1..10 -p act=relu,tanh"
CURVE = sh("echo loss=9{x}; echo loss={x}.$(printf %02d {trial})")
CHARTS = ["Best so far", "Learning curves", "Parallel coordinates", "x", "act"]
MARKUP = "<img src=x onerror=alert(1)>"


def ids_where(besom, is_wanted):
    """Best first, as the table has them."""
    trials = sorted(besom.trials("grid"), key=lambda trial: trial["value"])
    return column([trial for trial in trials if is_wanted(**trial["params"])], "id")


def tick_place(page, key, label):
    tick = page.locator(f'[data-axis="{key}"] .tick').filter(has_text=re.compile(f"^{label}$"))
    box = tick.locator("line").bounding_box()
    return box["x"] + box["width"], box["y"] + box["height"] / 2


def test_results_are_reached_from_the_list(besom, api, tabs):
    page = tabs.open(api.link)
    expect(page.get_by_text("No experiments yet")).to_be_visible()
    assert "token" not in page.url
    besom.run(GRID, CURVE)
    page.get_by_role("link", name="grid").click()

    best = besom("best --json").json
    expect(page.locator("[data-best]")).to_have_text(str(best["value"]))
    expect(card(page, "Summary")).to_contain_text("20 trials")
    expect_rows(page, ids_where(besom, lambda x, act: True))
    expect(card(page, "Importance").locator(".bars > span").first).to_have_text("x")
    for title in CHARTS:
        wait_until(lambda title=title: ink(page, title), f"ink in {title}")
    page.go_back()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()


def test_a_brush_filters_the_table_and_the_charts(besom, api, tabs):
    besom.run(GRID, CURVE)
    page = tabs.open(api.link, experiment="grid")
    picture = card(page, "act").locator("canvas").evaluate("canvas => canvas.toDataURL()")
    (x, low), (_, high) = tick_place(page, "p.x", 4), tick_place(page, "p.x", 6)
    half_step = (low - high) / 4
    page.mouse.move(x, low + half_step)
    page.mouse.down()
    page.mouse.move(x, high - half_step, steps=3)
    page.mouse.up()
    expect_rows(page, ids_where(besom, lambda x, act: 4 <= x <= 6))
    expect(page.get_by_role("search")).to_contain_text("6 of 20 trials")
    assert card(page, "act").locator("canvas").evaluate("canvas => canvas.toDataURL()") != picture

    page.get_by_title("Remove", exact=True).click()
    expect(cells(page, "id")).to_have_count(20)
    expect(page.locator('[data-axis="p.x"] .selection')).to_be_hidden()


def test_a_link_keeps_its_view(besom, api, tabs):
    besom.run(GRID, CURVE)
    page = tabs.open(api.link, experiment="grid")
    page.get_by_label("Filter").fill("x > 7 nope=1")
    expect(page.get_by_role("search")).to_contain_text("There is no column “nope”")
    page.get_by_label("Brush on act").press("ArrowDown")
    button(card(page, "Trials"), "loss ↑").click()
    shown = ids_where(besom, lambda x, act: x > 7 and act == "tanh")[::-1]
    expect_rows(page, shown)
    cells(page, "id").first.click()
    expect(page).to_have_url(re.compile(f"trial={shown[0]}"))

    again = tabs.open(page.url)  # without the token, which the browser has kept
    expect_rows(again, shown)
    expect(again.get_by_label("Brush on act")).to_have_attribute("aria-valuetext", "tanh")
    expect(again.get_by_role("heading", name=f"Trial {shown[0]}")).to_be_visible()


def test_the_keyboard_is_enough(besom, api, tabs):
    besom.run(GRID, CURVE)
    page = tabs.open(api.link, experiment="grid")
    page.keyboard.press("/")
    page.keyboard.type("relu")
    expect_rows(page, ids_where(besom, lambda x, act: act == "relu"))
    brush = page.get_by_label("Brush on x")
    is_focused = "axis => axis === document.activeElement"
    wait_until(lambda: page.keyboard.press("Tab") or brush.evaluate(is_focused), "Tab to reach it")
    page.keyboard.press("ArrowUp")  # the lowest quarter
    expect_rows(page, ids_where(besom, lambda x, act: x <= 3 and act == "relu"))
    for _ in range(5):
        page.keyboard.press("Shift+ArrowUp")
    shown = ids_where(besom, lambda x, act: x <= 5 and act == "relu")
    expect_rows(page, shown)

    table = page.get_by_label("Table of trials")
    for key in ("ArrowDown", "Enter"):
        table.press(key)
    expect(page.get_by_role("heading", name=f"Trial {shown[0]}")).to_be_visible()
    page.keyboard.press("End")
    expect(page.get_by_role("heading", name=f"Trial {shown[-1]}")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("complementary")).to_have_count(0)
    brush.press("Escape")
    expect(cells(page, "id")).to_have_count(10)


def test_markup_is_shown_as_text(besom, api, tabs):
    choice, line = f"</script>{MARKUP}", "<script>alert(2)</script><b>bold</b>"
    experiment = {
        "name": MARKUP,
        "command": sh(f"echo '{line}'; echo loss=2; echo loss={{trial}}"),
        "minimize": "loss",
        "search": "grid",
        "parameters": {"tag": [choice, "<!--<script>"]},
    }
    besom.write("markup.yaml", json.dumps(experiment))
    besom("run markup.yaml")
    page = tabs.open(api.link)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    cells(page, "p.tag").filter(has_text=choice).click()
    expect(card(page, "Parameters")).to_contain_text(choice)
    expect(card(page, "Command")).to_contain_text(choice)
    expect(card(page, "Log")).to_contain_text(line)

    besom("report -o report.html")
    report = tabs.open((besom.folder / "report.html").as_uri())
    expect(report.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(cells(report, "p.tag").filter(has_text=choice)).to_have_count(1)
    for shown in (page, report):
        expect(shown.locator("img, main script, pre *")).to_have_count(0)


def test_choices_of_every_type_are_told_apart_and_can_be_queued(besom, api, tabs):
    parameters = {
        "net": {"choices": [[64, 1.0], {"a": 1}]},
        "beta": [0.99999, 1],
        "bias": [True, False],
        "fast": "on/off",
    }
    command = sh(f"[ {{trial}} -le 15 ] || {FOREVER}; echo loss={{trial}}")
    experiment = {"name": "grid", "command": command, "minimize": "loss", "search": "grid"}
    besom.write("all.yaml", json.dumps(experiment | {"parameters": parameters}))
    besom("run all.yaml --trials 15")
    page = tabs.open(
        api.link, experiment="grid", filter="net=[64,1] beta=0.99999 bias=true fast=on"
    )
    wanted = {"net": [64, 1], "beta": 0.99999, "bias": True, "fast": True}
    (id,) = ids_where(besom, lambda **params: params == wanted)
    expect_rows(page, [id])
    expect(cells(page, "p.net")).to_have_text("[64,1]")
    expect(page.locator('[data-axis="p.net"] .tick')).to_have_text(["[64,1]", '{"a":1}'])

    cells(page, "id").click()
    button(page, "Queue a variant").click()
    words = shlex.split(page.get_by_role("dialog").locator("code").inner_text())
    tuner = besom.start("resume --trials 20")
    besom.await_trials(running=1)
    again = besom(shlex.join(words[words.index("queue") :]), status=2)
    assert f"trial {id} has these values already" in again.err
    besom("stop")
    tuner.wait()


def test_a_report_needs_no_server(besom, tabs):
    besom.run(GRID, CURVE)
    besom("report")
    link = (besom.folder / "grid.html").as_uri()
    page = tabs.open(link)
    assert all(ink(page, title) for title in CHARTS)
    expect(card(page, "Importance").locator(".bars > span").first).to_have_text("x")
    page.get_by_label("Filter").fill("x=2")
    expect_rows(page, ids_where(besom, lambda x, act: x == 2))
    cells(page, "id").first.click()
    expect(card(page, "Parameters")).to_contain_text("x2")
    wait_until(lambda: ink(page.get_by_role("complementary"), "loss"), "the trial's curve")
    expect(page.get_by_role("button", name=re.compile("Queue|Resume|Stop"))).to_have_count(0)
    assert tabs.requests == [link]


def test_an_outlier_does_not_flatten_the_charts(besom, api, tabs):
    script = sh("[ {x} = 10 ] && echo loss=1e12 || echo loss=1{x}")
    besom.run("--name grid --search grid -p x=1..10", script)
    page = tabs.open(api.link, experiment="grid")
    expect(card(page, "Best so far")).to_contain_text("1 off the scale")
    ticks = page.locator('[data-axis="value"] .tick').all_text_contents()
    assert len(ticks) > 2 and all(11 <= float(tick) <= 19 for tick in ticks)
    expect(cells(page, "value").last).to_have_text("1e12")


def test_several_objectives_have_a_front(besom, api, tabs):
    flags = "--name grid --search grid --minimize cost --maximize gain -p x=1..4 -p waste=0,1"
    besom.run(flags, sh("echo cost=$(({x} + {waste})) gain={x}"))
    page = tabs.open(api.link, experiment="grid")
    expect(card(page, "Pareto front")).to_contain_text("4 on the front")
    assert ink(page, "Pareto front")
    page.get_by_label("Objective").select_option("gain")
    expect(card(page, "Summary")).to_contain_text("Highest gain4")
    expect(cells(page, "v.gain")).to_have_text(list("44332211"))


def test_two_experiments_are_compared(besom, api, tabs):
    besom.run("--name narrow --search grid -p x=5..6", sh("echo loss={x}"))
    page = tabs.open(api.link, experiment="narrow", tab="compare", **{"with": "broad"})
    expect(page.get_by_text("Nothing to compare with")).to_be_visible()
    besom.run("--name broad --search grid -p x=2..6 -p act=relu,tanh", sh("echo loss={x}"))
    page.reload()
    await_paint(page)
    expect(card(page, "Runs").get_by_role("row").nth(1)).to_have_text("best5 loss2 loss")
    expect(card(page, "Best parameters")).to_contain_text("x5 5..62 2..6")
    expect(card(page, "Best parameters")).to_contain_text("not a parameter")
    assert all(ink(page, title) for title in ("Best so far, by trial", "Best so far, by time", "x"))

    besom.run("--name next --search grid -p x=1..9", sh("echo loss={x}"))
    tabs.excuse("(404|500)")
    runs = besom.folder / "besom-runs"
    (runs / "broad").rename(besom.folder / "gone")
    (runs / "next").rename(runs / "broad")
    expect(card(page, "x").locator(".tick", has_text="8").first).to_be_attached()


def test_many_trials_have_few_rows_and_say_what_is_sampled(besom, api, tabs):
    worker = python("""
        import json, os
        for line in open(int(os.environ["BESOM_TRIALS_FD"])):
            if line.strip():
                print("loss:", json.loads(line)["trial"], flush=True)
    """)
    besom.run("--name many --reuse --search random --trials 2000 -p x=0.0..1.0", worker)
    page = tabs.open(api.link, experiment="many")
    expect(card(page, "Parallel coordinates")).to_contain_text("of 2,000")
    assert ink(page, "x") > 2000
    page.get_by_label("Table of trials").press("End")
    expect(cells(page, "id").last).to_have_text("2000")
    expect(cells(page, "id").last).to_be_in_viewport()
    assert cells(page, "id").count() < 50


def test_a_run_that_outgrows_the_page_is_shown_in_part_and_says_so(besom, api, tabs):
    def with_a_small_part(route):  # so that it has doubled long before all trials are in
        route.fulfill(json=route.fetch().json() | {"part": 1000})

    besom.run("--name huge --trials 1 -p x=0.0..1.0", sh("echo loss=1"))
    tabs.context.route("**/changes?part=1", with_a_small_part, times=1)
    page = tabs.open(api.link, experiment="huge", trial=1700)
    swell(besom)
    expect(page.get_by_text("Only 101,002 of the 102,000 trials of huge")).to_be_visible()
    expect(page.get_by_role("heading", name="Trial 1700")).to_be_visible()  # not of the part
    expect(cells(page, "id").first).to_have_text("1")


def test_many_parameters_fit_a_narrow_screen_in_the_dark(besom, api, tabs):
    kinds = ["0.0..1.0", "a,b,c", "on/off", "log:1..100"]
    space = " ".join(f"-p model.block{i}.size={kinds[i % 4]}" for i in range(200))
    besom.run(f"--name wide --search random --trials 3 {space}", sh("echo loss={trial}"))
    page = tabs.open(api.link, experiment="wide")
    expect(page.get_by_role("slider")).to_have_count(13)
    page.set_viewport_size({"width": 380, "height": 800})
    button(page, "Show all 200 parameters").click()
    expect(page.locator("[data-axis]")).to_have_count(201)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_label("Dark theme").click()
    again = tabs.open(api.link)
    again.emulate_media(color_scheme="dark")
    expect(again.locator("html")).to_have_css("color-scheme", "light")
