// What the run holds, what it waits for, and what it costs.
import {fill, h} from "../base/dom.js";
import * as format from "../base/format.js";
import {repaintNow, repaintSoon} from "../base/pace.js";
import {Chart} from "../charts/chart.js";
import {drawTimeline} from "../charts/timeline.js";
import {Resource} from "../data/resource.js";

import {gpuTile} from "./gpus.js";
import {
    card,
    chartCard,
    chooser,
    figure,
    meter,
    prose,
    stateLabel,
    table,
    trialLink
} from "./parts.js";

const SPANS = [
    ["", "Whole run"], ["3600", "Last hour"], ["600", "Last 10 minutes"], ["60", "Last minute"],
    ["5", "Last 5 seconds"]
];

function figuresOf({experiment, isRunning}, capacity) {
    const {running, starting, stopping, waiting, paused} = experiment.trials;
    const {parallel, reason, cost, price_per_hour: price, trouble} = capacity;
    const limit = parallel ? `at most ${format.count(parallel)}: ${reason}`
                           : trouble ?? (isRunning ? "" : "the experiment is not running");
    return [
        ["Running", format.count(isRunning ? running + starting + stopping : 0), limit],
        ["Waiting", format.count(capacity.waiting ?? waiting + paused), ""],
        [
            "Time", format.elapsed(experiment.elapsed),
            experiment.budget.time ? `of ${format.duration(experiment.budget.time)}` : ""
        ],
        cost != null &&
            [
                "Cost so far", format.dollars(cost),
                price != null ? `${format.dollars(price)} an hour now` : ""
            ],
    ].filter(Boolean);
}

/** Trials that wait for the same reason share a row. */
function waitsCard({waits = [], waiting}) {
    const groups = new Map();
    for (const wait of waits)
        groups.set(wait.reason, [...groups.get(wait.reason) ?? [], wait]);
    const who = ({trial}) => trial ? trialLink(trial, String(trial)) : h("span", "the next");
    const rows = [...groups].map(
        ([reason, all]) => [h("div.row", all.map(who)), prose(reason), prose(all[0].remedy ?? "")]);
    const note = waiting > waits.length &&
                 h("span.note", `the first ${waits.length} of ${format.count(waiting)}`);
    return rows.length > 0 && card("Why trials wait", note,
                                   table(["Trial", "Reason", "What would let it start"], rows));
}

function quotasCard(quotas) {
    const rows = quotas?.map(({name, limit, ours}) => {
        const share = meter([["share", limit ? ours / limit : 0]]);
        return [name, ours, limit ?? "unknown", share];
    });
    return rows?.length > 0 &&
           card("Quota", null, table(["Instance type", "Ours", "Limit", ""], rows));
}

function machinesCard(machines) {
    const rows = machines?.map(
        one => [one.id, one.type, stateLabel(one.state), format.dollars(one.price_per_hour)]);
    return rows?.length > 0 &&
           card("Machines", null, table(["Machine", "Type", "State", "An hour"], rows));
}

export function capacityView(feed) {
    const resource = new Resource(() => feed.get("capacity"), 300), tiles = new Map();
    const chart = new Chart("Timeline of trials"), span = chooser("Span", "span");
    const [figures, gpus, waits, cloud] =
        ["section.card.figures", "div.gpus", "div", "div.overview"].map(one => h(one));
    const legend =
        h("div.row", ["running", "done", "pruned", "failed", "cancelled"].map(stateLabel),
          h("span.note", "or an earlier attempt"));
    const timeline = chartCard("Timeline", chart, span.element);
    const ticker = setInterval(() => feed.isRunning && repaintSoon(), 1000);
    timeline.append(legend);

    function onChanged() {
        resource.expire();
        repaintNow();
    }

    function update() {
        const capacity =
            resource.want(feed.isRunning ? Math.floor(Date.now() / 1000) : feed.experiment.state) ??
            {};
        const shown = figuresOf(feed, {trouble: resource.error?.message, ...capacity}),
              all = capacity.gpus ?? [];
        fill(figures, shown,
             () => shown.map(([name, value, remark]) => figure(name, value, prose(remark))));
        for (const gpu of all) {
            if (!tiles.has(gpu.id))
                tiles.set(gpu.id, gpuTile(feed, gpu.id, onChanged));
            tiles.get(gpu.id).update(gpu);
        }
        fill(gpus, all.map(gpu => gpu.id), () => all.map(gpu => tiles.get(gpu.id).element));
        fill(waits, [capacity.waits, capacity.waiting], () => waitsCard(capacity));
        fill(cloud, [capacity.quotas, capacity.machines],
             () => [quotasCard(capacity.quotas), machinesCard(capacity.machines)]);
    }

    return {
        element: h("div.capacity", figures, gpus, timeline, waits, cloud),
        update,
        draw: () => drawTimeline(chart, feed, Number(span.offer(SPANS))),
        isWhole: () => feed.isComplete && resource.isSettled,
        close: () => clearInterval(ticker),
    };
}
