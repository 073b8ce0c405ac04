// One trial, in a panel beside whatever view is open.
import {fill, h, setText, show} from "../base/dom.js";
import * as format from "../base/format.js";
import {route} from "../base/route.js";
import {Chart} from "../charts/chart.js";
import {drawTrialCurve} from "../charts/curves.js";
import {isReport} from "../data/api.js";
import {Curves} from "../data/curves.js";
import {own, secondsOf} from "../data/dimensions.js";
import {Resource} from "../data/resource.js";
import {standingsOf} from "../data/standings.js";

import {queuePoint, rerun, stopTrial} from "./controls.js";
import {logView} from "./log.js";
import {commandLine, figure, pairs, stateLabel, table, trialLink} from "./parts.js";

const CURVE_POINTS_MAX = 600;
const ENDED = ["done", "pruned", "failed", "cancelled"];

function section(title, extras, ...content) {
    return h("section", {"aria-label": title}, h("header", h("h3", title), extras), content);
}

function scoresOf({trials, isPartial}, trial) {
    return trials.objectives.map(objective => {
        const {ranked} = standingsOf(trials, objective), rank = ranked.indexOf(trial.id) + 1;
        const among = format.count(ranked.length) + (isPartial ? " shown" : "");
        const remark = rank ? `rank ${format.count(rank)} of ${among}`
                            : trial.value !== null && !ENDED.includes(trial.state) && "so far";
        return [objective.name, objective.text(trial), remark];
    });
}

function factsOf(trial) {
    const seconds = secondsOf(trial), {gpus, host} = trial;
    return [
        ["started", trial.started && format.moment(trial.started)],
        ["time", seconds >= 0 && format.duration(seconds)],
        ["on", [host, gpus?.length && `GPU ${gpus.join(", ")}`].filter(Boolean).join(", ") || null],
        ["attempts", trial.attempts > 1 && trial.attempts],
        ["reports", format.count(trial.reports)],
        ["peak memory", trial.peak_memory && format.bytes(trial.peak_memory)],
        ["on the GPU", trial.peak_gpu_memory && format.bytes(trial.peak_gpu_memory)],
    ];
}

function parametersOf({parameters}, trial) {
    return pairs(parameters.map(parameter => {
        const {name} = parameter, value = own(trial.params, name);
        return [
            name,
            value === undefined ? h("span.note", "inactive") : format.setting(parameter, value, 15)
        ];
    }));
}

function scheduleOf({parameters}, {schedule = []}) {
    const changing = parameters.filter(one => new Set(schedule.map(one.text)).size > 1);
    const rowOf = stage => [trialLink(stage.trial), stage.until_step ?? "the end",
                            ...changing.map(one => one.text(stage))];
    return schedule.length > 1 &&
           section(
               "Schedule", null,
               table(["as", "until step", ...changing.map(one => one.name)], schedule.map(rowOf)));
}

function actionsOf(feed, trial) {
    return !isReport && [
        !ENDED.includes(trial.state) && feed.isRunning &&
            h("button", {onclick: () => stopTrial(feed, trial.id)}, "Stop trial"),
        ["failed", "cancelled"].includes(trial.state) &&
            h("button", {onclick: () => rerun(feed, trial.id)}, "Rerun"),
        h("button", {onclick: () => queuePoint(feed, trial)}, "Queue a variant"),
    ];
}

class TrialView {
    constructor(feed, id) {
        Object.assign(this, {feed, id, opener: document.activeElement});
        this.curves = new Curves(feed, CURVE_POINTS_MAX);
        this.detail = new Resource(() => feed.get(`trials/${id}`), 1000);
        this.log = isReport ? null : logView(feed, id);
        this.charts = feed.trials.objectives.map(({name}) => new Chart(`Curve of ${name}`));
        this.parts = Object.fromEntries([
            "state", "actions", "scores", "error", "parameters", "metrics", "facts", "schedule",
            "command"
        ].map(name => [name, h(`div.${name}-part`)]));
        this.curveSections = this.charts.map(
            (chart, i) => section(feed.trials.objectives[i].name, chart.note, chart.element));
        const {parts} = this, leave = () => route.go({trial: null});
        this.element =
            h("aside.drawer", {"aria-label": `Trial ${id}`, tabindex: -1},
              h("header", h("h2", `Trial ${id}`), parts.state, parts.actions,
                h("button.quiet", {onclick: leave, "aria-label": "Close", title: "Close (Escape)"},
                  "×")),
              parts.scores, parts.error,
              h("div.columns", section("Parameters", null, parts.parameters), parts.metrics,
                section("Run", null, parts.facts)),
              this.curveSections, parts.schedule, parts.command,
              this.log && section("Log", this.log.note, this.log.text));
        this.onKey = event => {
            if (event.key === "Escape" && !event.defaultPrevented &&
                !event.target.closest("dialog"))
                leave();
        };
        addEventListener("keydown", this.onKey);
        // The table keeps the focus, so that its arrow keys go on from trial to trial.
        if (!this.opener?.closest(".trials"))
            queueMicrotask(() => this.element.focus({preventScroll: true}));
    }

    update() {
        const {feed, parts} = this, trial = feed.trials.byId[this.id];
        const scores = scoresOf(feed, trial), facts = factsOf(trial);
        const metrics =
            Object.entries(trial.metrics).map(([name, value]) => [name, format.number(value, 6)]);
        fill(parts.state, trial.state, () => stateLabel(trial.state));
        fill(parts.actions, [trial.state, trial.params, feed.isRunning],
             () => actionsOf(feed, trial));
        fill(parts.scores, scores,
             () => trial.value !== null && scores.map(score => figure(...score)));
        fill(parts.error, trial.error, () => trial.error);
        fill(parts.parameters, trial.params, () => parametersOf(feed.experiment, trial));
        fill(parts.metrics, metrics,
             () => metrics.length > 0 && section("Metrics", null, pairs(metrics)));
        fill(parts.facts, facts, () => pairs(facts));
        fill(parts.schedule, trial.schedule ?? null, () => scheduleOf(feed.trials, trial));
        this.curveSections.forEach(element => show(element, trial.reports > 1));
        const command = isReport ? null : this.detail.want(JSON.stringify(trial.params))?.command;
        fill(parts.command, command ?? null,
             () => command && section("Command", null, commandLine(command)));
    }

    draw() {
        const {id, feed: {trials, experiment: {best}}} = this;
        if (trials.byId[id].reports < 2)
            return;
        const ids = best && best.id !== id && trials.byId[best.id] ? [id, best.id] : [id];
        trials.objectives.forEach((objective, i) => {
            const curves = this.curves.want(ids, objective), chart = this.charts[i];
            if (this.curves.resource.isSettled)
                drawTrialCurve(chart, trials, objective, id, curves, this.curves.resource.version);
            setText(chart.note, curves.length > 1 ? `in orange, the best: trial ${best.id}` : "");
        });
    }

    close() {
        removeEventListener("keydown", this.onKey);
        this.log?.close();
        if (this.element.contains(document.activeElement))
            this.opener?.focus({preventScroll: true});
    }
}

export function trialView(feed, id) {
    return new TrialView(feed, id);
}
