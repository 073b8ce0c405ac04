// All experiments, the newest first.
import {fill, h} from "../base/dom.js";
import * as format from "../base/format.js";
import {repaintSoon} from "../base/pace.js";
import {route} from "../base/route.js";
import {get} from "../data/api.js";
import {Resource} from "../data/resource.js";

import {commandLine, empty, progressMeter, progressText, prose, stateLabel} from "./parts.js";

const EXAMPLE = "besom run --minimize val_loss --trials 50 -p lr=log:1e-5..1e-1 -- python train.py";
const HEADINGS = ["Experiment", "State", "Best", "Trials", "Search", "Time", "Started"];

function cellsOf(experiment) {
    if (experiment.error)
        return h("td.error", {colspan: HEADINGS.length - 1}, prose(experiment.error));
    const [objective] = Object.keys(experiment.objectives), {failed} = experiment.trials;
    return [
        h("td", {title: experiment.note}, stateLabel(experiment.state)),
        h("td", h("b", format.number(experiment.best?.value, 5)), " ", h("span.note", objective)),
        h("td",
          h("div.spread", progressText(experiment),
            failed > 0 && h("span.note", `${format.count(failed)} failed`)),
          progressMeter(experiment)),
        h("td", experiment.search),
        h("td", format.duration(experiment.elapsed)),
        h("td.note", format.moment(experiment.created)),
    ];
}

/** The link is made once, so that it keeps the focus while the rest of its row changes. */
function updateRow(row, experiment) {
    [...row.children].slice(1).forEach(cell => cell.remove());
    row.append(...[cellsOf(experiment)].flat());
}

function frameOf(home, body) {
    const head = h("thead", h("tr", HEADINGS.map(text => h("th", text))));
    return [
        h("div.spread", h("h1", "Experiments"), h("span.note", home)),
        h("div.card.scroller", h("table.plain", head, body)),
    ];
}

function welcome(home) {
    const where = ["They appear here as soon as they start in ", h("code", home), ". For example:"];
    return empty("No experiments yet", h("p", where), commandLine(EXAMPLE));
}

export function listView() {
    const listing = new Resource(() => get("api/experiments"), 1000);
    const element = h("div.list"), body = h("tbody"), rows = new Map();
    const ticker = setInterval(repaintSoon, 1000);

    function rowOf({name}) {
        if (!rows.has(name))
            rows.set(name, {
                element: h("tr", h("th", {scope: "row"}, h("a", {href: route.linkTo(name)}, name)))
            });
        return rows.get(name);
    }

    function update() {
        const {experiments, home} = listing.want(Math.floor(Date.now() / 1000)) ?? {};
        if (!experiments) {
            const trouble = listing.error?.message;
            fill(element, trouble,
                 () =>
                     trouble && empty("The experiments cannot be listed", h("p", prose(trouble))));
            return;
        }
        fill(element, [home, experiments.length > 0],
             () => experiments.length ? frameOf(home, body) : welcome(home));
        fill(body, experiments.map(({name}) => name),
             () => experiments.map(one => rowOf(one).element).reverse());
        for (const experiment of experiments) {
            const row = rowOf(experiment), shown = JSON.stringify(experiment);
            if (row.shown !== shown)
                updateRow(row.element, experiment);
            row.shown = shown;
        }
    }

    return {element, update, isWhole: () => listing.isSettled, close: () => clearInterval(ticker)};
}
