// The page: shows the view that the address names, under a bar and above any trouble.
import "./style/base.css";
import "./style/parts.css";
import "./style/charts.css";
import "./style/views.css";

import {fill, h, setAttribute, show} from "./base/dom.js";
import {setPainters} from "./base/pace.js";
import {route} from "./base/route.js";
import {startTheme, theme, toggleTheme} from "./base/theme.js";
import {Chart} from "./charts/chart.js";
import {hideTooltip, tooltip} from "./charts/tooltip.js";
import {connection, get, isReport, takeToken} from "./data/api.js";
import {toasts} from "./views/dialogs.js";
import {experimentView} from "./views/experiment.js";
import {listView} from "./views/list.js";
import {Slot} from "./views/parts.js";
import {tokenView} from "./views/token.js";

const page = new Slot("main");
const place = h("div.place");
const themeButton = h("button.quiet", {onclick: toggleTheme, "aria-label": "Dark theme"}, "◐");
const banner = h("div.banner", {role: "alert"});
let reportedName = null;

function update() {
    const name = reportedName ?? route.get("experiment");
    if (connection.state === "refused")
        page.show("token", tokenView);
    else if (name)
        page.show(`experiment ${name}`, () => experimentView(name));
    else
        page.show("list", listView);
    page.view.update();
    fill(place, page.key, () => page.view.heading);
    const title = name ? `${name} · besom` : "besom";
    if (document.title !== title)
        document.title = title;
    setAttribute(themeButton, "aria-pressed", String(theme.name === "dark"));
    const isLost = connection.state === "lost";
    show(banner, isLost);
    fill(banner, isLost, () => isLost && [
        h("b", "Not connected. "),
        "What you see may be out of date. The page goes on by itself once ", h("code", "besom ui"),
        " answers again."
    ]);
}

function draw() {
    page.view.draw?.();
    if (Chart.isEager && page.view.isWhole()) {
        Chart.isEager = false;
        setTimeout(() => performance.mark("besom:painted")); // after the browser has painted too
    }
}

async function start() {
    takeToken();
    if (isReport)
        reportedName = (await get("api/experiments")).experiments[0].name;
    const brand = h(isReport ? "span.brand" : "a.brand", {href: !isReport && "#"}, "besom");
    document.body.append(h("header.bar", brand, place, themeButton), banner, page.element, tooltip,
                         toasts);
    addEventListener("scroll", hideTooltip, {capture: true, passive: true});
    setPainters(update, draw);
    startTheme();
    update(); // so that fetching need not wait for a frame
}

start();
