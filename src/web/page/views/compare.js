// This experiment beside another.
import {fill, h, show} from "../base/dom.js";
import * as format from "../base/format.js";
import {Chart} from "../charts/chart.js";
import {drawRace, drawSharedSlice} from "../charts/overlay.js";
import {get} from "../data/api.js";
import {own} from "../data/dimensions.js";
import {Feed} from "../data/feed.js";
import {Resource} from "../data/resource.js";

import {card, chartCard, chooser, empty, progressText, prose, Slot, table} from "./parts.js";
import {Slices} from "./slices.js";

/** The first objective that both have, or else each one's own first. */
function sidesOf(feeds) {
    const named = (feed, name) => feed.trials.objectives.find(objective => objective.name === name);
    const shared = feeds[0].trials.objectives.find(({name}) => named(feeds[1], name));
    return feeds.map(feed => ({
                         feed,
                         trials: feed.trials,
                         objective: named(feed, shared?.name) ?? feed.trials.objectives[0]
                     }));
}

function factRows(experiments) {
    const best = ({best, objectives}) =>
        `${format.number(best?.value, 5)} ${Object.keys(objectives)[0]}`;
    return [
        ["best", best],
        ["found by", ({best}) => best ? `trial ${best.id}` : format.NOTHING],
        ["trials", progressText],
        [
            "pruned, failed",
            ({trials}) => `${format.count(trials.pruned)}, ${format.count(trials.failed)}`
        ],
        ["time", ({elapsed}) => format.duration(elapsed)],
        experiments.some(({cost}) => cost != null) && ["cost", ({cost}) => format.dollars(cost)],
        ["search", ({search}) => search],
        ["stopping", ({stopping}) => stopping],
        ["state", ({state}) => state],
    ].filter(Boolean)
        .map(([name, read]) => [name, ...experiments.map(read)]);
}

/** Its best value, and what it may be. */
function parameterCell({parameters, best}, name) {
    const parameter = parameters.find(one => one.name === name);
    if (!parameter)
        return [format.NOTHING, "not a parameter"];
    const range = parameter.kind === "constant" ? "constant" : format.range(parameter);
    return [format.setting(parameter, own(best?.params, name)), range];
}

function parameterRows(experiments) {
    const names = new Set(experiments.flatMap(({parameters}) => parameters.map(({name}) => name)));
    return [...names].map(name => [name, ...experiments.map(one => parameterCell(one, name))]);
}

function pairView(feed, otherName) {
    const other = new Feed(otherName), feeds = [feed, other], slices = new Slices();
    const [byTrial, byTime] =
        [new Chart("Best so far, by trial"), new Chart("Best so far, by time")];
    const warning = h("p.banner"), tables = h("div.overview");
    const body = h("div.compare",
                   h("div.overview", chartCard("Best so far, by trial", byTrial),
                     chartCard("Best so far, by time", byTime)),
                   tables, slices.element);
    const headings =
        () => ["", ...feeds.map(({name}, i) => h("span.state", {"data-side": i}, name))];

    function update() {
        const [ours, theirs] = other.trials ? sidesOf(feeds).map(side => side.objective.name) : [];
        const trouble = other.error?.status ? other.error.message
                        : ours !== theirs
                            ? `They share no objective: one has ${ours}, the other ${theirs}.`
                            : other.caveat;
        fill(warning, trouble, () => prose(trouble));
        show(warning, trouble);
        show(body, other.trials);
        if (!other.trials)
            return;
        const experiments = feeds.map(one => one.experiment);
        const facts = factRows(experiments), parameters = parameterRows(experiments);
        const cell = ([value, range]) => [h("b", value), " ", h("span.note", range)];
        fill(tables, [facts, parameters],
             () => [card("Runs", null, table(headings(), facts)),
                    card("Best parameters", null,
                         table(headings(),
                               parameters.map(([name, ...both]) => [name, ...both.map(cell)]))),
        ]);
    }

    function draw() {
        if (!other.trials)
            return;
        const sides = sidesOf(feeds);
        const twinOf = ours => other.trials.parameters.find(
            theirs => theirs.name === ours.name && !theirs.labels === !ours.labels);
        const shared = feed.trials.parameters.filter(twinOf);
        const charts = slices.chartsFor(shared.map(({name}) => name));
        drawRace(byTrial, sides, false);
        drawRace(byTime, sides, true);
        charts.forEach((chart, i) => drawSharedSlice(chart, sides, [shared[i], twinOf(shared[i])]));
    }

    const isWhole = () => other.isComplete || Boolean(other.error);
    return {
        element: h("div.compare", warning, body),
        update,
        draw,
        isWhole,
        close: () => other.close()
    };
}

export function compareView(feed) {
    const listing = new Resource(() => get("api/experiments"), 5000), pair = new Slot("div");
    const menu = chooser("Compare with", "with");
    const bar = h("div.row", h("b.state", {"data-side": 0}, feed.name), h("span.note", "beside"),
                  h("span.state", {"data-side": 1}, menu.element));
    const alone =
        empty("Nothing to compare with",
              h("p", "Once there is a second experiment, the two are shown side by side here."));

    function update() {
        const others = (listing.want(Math.floor(Date.now() / 10000))?.experiments ?? [])
                           .filter(({name, error}) => name !== feed.name && !error)
                           .reverse();
        const chosen = others.length ? menu.offer(others.map(({name}) => [name, name])) : null;
        show(menu.element, true);
        show(bar, others.length);
        show(alone, listing.value && !others.length);
        pair.show(chosen, () => pairView(feed, chosen));
        pair.view?.update();
    }

    return {
        element: h("div.compare", bar, alone, pair.element),
        update,
        draw: () => pair.view?.draw(),
        isWhole: () => feed.isComplete && listing.isSettled && (pair.view?.isWhole() ?? true),
        close: () => pair.show(null),
    };
}
