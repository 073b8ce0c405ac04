// The results: a summary, the charts and the table, all under one filter.
import {h, setText, show} from "../base/dom.js";
import {count} from "../base/format.js";
import {route} from "../base/route.js";
import {Chart} from "../charts/chart.js";
import {drawCurves} from "../charts/curves.js";
import {Parallel} from "../charts/parallel.js";
import {drawFront, drawProgress, drawSlice} from "../charts/scatter.js";
import {Curves} from "../data/curves.js";
import {isActive, own} from "../data/dimensions.js";
import {brushes, filterOf} from "../data/filter.js";
import {Resource} from "../data/resource.js";
import {sampleOf, standingsOf} from "../data/standings.js";

import {filterBar} from "./filter_bar.js";
import {importanceView} from "./importance.js";
import {card, chartCard, chooser, chosenDimension} from "./parts.js";
import {Slices} from "./slices.js";
import {summaryView} from "./summary.js";
import {Table} from "./table.js";

const PARAMETERS_MAX = 12, CURVES_MAX = 80, LIVE_CURVES_MAX = 24, CURVE_POINTS_MAX = 120;

class Results {
    constructor(feed) {
        this.feed = feed;
        this.front = new Resource(() => feed.get("best"), 500);
        this.curves = new Curves(feed, CURVE_POINTS_MAX);
        this.menus = {
            objective: chooser("Objective", "objective"),
            other: chooser("Against", "against")
        };
        this.summary = summaryView(feed);
        this.importance = importanceView(feed);
        this.filterBar = filterBar(feed, this.menus.objective.element);
        this.parallel = new Parallel();
        this.slices = new Slices();
        this.table = new Table(feed);
        this.charts = {
            progress: new Chart("Best so far"),
            curves: new Chart("Learning curves"),
            front: new Chart("Pareto front"),
        };
        this.curvesCard = chartCard("Learning curves", this.charts.curves);
        this.more =
            h("button.link",
              {onclick: () => route.adjust({parameters: route.get("parameters") ? null : "all"})});
        this.element = h("div.results", this.summary.element, this.filterBar.element, this.layOut(),
                         this.table.element);
    }

    layOut() {
        const {objectives, parameters} = this.feed.trials, {chart} = this.parallel;
        const front = objectives.length > 1 &&
                      chartCard("Pareto front", this.charts.front, this.menus.other.element);
        const progress = chartCard("Best so far", this.charts.progress);
        const importance = parameters.length > 1 && this.importance.element;
        const lines = card("Parallel coordinates", [chart.note, this.more],
                           h("div.scroller.parallel", chart.element));
        const byParameter = parameters.length ? [lines, this.slices.element] : [];
        // These wait for a score, so that until then the trials and their errors are in sight.
        this.ofScores = [front, progress, importance, ...byParameter].filter(Boolean);
        this.overview = h("div.overview", front, progress, this.curvesCard, importance);
        return [this.overview, byParameter];
    }

    /**
     * Of too many parameters, those that are brushed or matter most; always in the file's order.
     */
    shownParameters() {
        const {parameters} = this.feed.trials, ranges = brushes();
        if (parameters.length <= PARAMETERS_MAX || route.get("parameters"))
            return parameters;
        const shares = this.importance.sharesOf(this.objective)?.importance;
        const weight = ({key, name}) => ranges.has(key) ? 2 : own(shares, name) ?? 0;
        const kept = [...parameters].sort((a, b) => weight(b) - weight(a)).slice(0, PARAMETERS_MAX);
        return parameters.filter(parameter => kept.includes(parameter));
    }

    bestTrial() {
        const {trials, experiment} = this.feed;
        if (this.objective === trials.objectives[0])
            return experiment.best;
        const score = trial => this.objective.sign * this.objective.read(trial);
        return this.front.value?.trials.reduce((a, b) => a && score(a) <= score(b) ? a : b, null);
    }

    update() {
        const {trials} = this.feed, total = trials.parameters.length;
        this.objective = chosenDimension(this.menus.objective, trials.objectives);
        this.parameters = this.shownParameters();
        this.summary.update(this.bestTrial(), this.objective, this.parameters);
        this.filterBar.update();
        this.importance.update(this.objective);
        this.table.update(this.objective);
        this.ofScores.forEach(element => show(element, this.feed.results));
        show(this.overview, this.feed.results || trials.hasCurves);
        show(this.curvesCard, trials.hasCurves);
        show(this.more, total > PARAMETERS_MAX);
        setText(this.more, route.get("parameters") ? `Show only ${PARAMETERS_MAX} parameters`
                                                   : `Show all ${total} parameters`);
    }

    draw() {
        const {feed, objective, parameters} = this, {trials} = feed, filter = filterOf(trials);
        const scene = {
            feed,
            trials,
            objective,
            filter,
            key: `${trials.version} ${objective.key} ${filter.key}`
        };
        const charts = this.slices.chartsFor(parameters.map(parameter => parameter.name));
        if (trials.hasCurves)
            this.drawCurves(scene);
        if (trials.objectives.length > 1) {
            const other = chosenDimension(this.menus.other,
                                          trials.objectives.filter(one => one !== objective));
            const front = this.front.want(feed.results);
            if (front)
                drawFront(this.charts.front, scene, other, front.trials);
        }
        drawProgress(this.charts.progress, scene);
        this.parallel.draw(scene, parameters);
        charts.forEach((chart, i) => drawSlice(chart, scene, parameters[i]));
        if (this.isWhole() && trials.parameters.length > 1)
            setTimeout(() => this.importance.refresh()); // once this frame is out
    }

    drawCurves(scene) {
        const {trials, objective, filter} = scene, chart = this.charts.curves;
        const [ids, total] = trials.derive("curves", [scene.key, route.get("trial")], () => {
            const hasCurve = id => filter.passes[id] && trials.byId[id].reports > 0;
            const ended = standingsOf(trials, objective).ranked.filter(hasCurve);
            const live =
                filter.ids.filter(id => hasCurve(id) && (isActive(trials.byId[id]) ||
                                                         trials.byId[id].state === "paused"));
            const chosen = [Number(route.get("trial"))].filter(hasCurve);
            const sample = sampleOf(ended, CURVES_MAX);
            const all =
                [...sample.slice(0, 1), ...live.slice(-LIVE_CURVES_MAX), ...sample, ...chosen];
            return [[...new Set(all)], ended.length + live.length];
        });
        // Curves that the run calls for can wait their turn; those that the user does cannot.
        const cause = [filter.key, objective.key, route.get("trial"), this.feed.isComplete].join();
        if (cause !== this.curvesCause)
            this.curves.resource.expire();
        this.curvesCause = cause;
        const curves = this.curves.want(ids, objective);
        if (curves.length || this.curves.isSettled)
            drawCurves(chart, scene, curves, this.curves.resource.version);
        setText(chart.note, ids.length < total
                                ? `${curves.length} of ${count(total)}: the best and a sample`
                                : "");
    }

    isWhole() {
        const {isComplete, isRunning, trials} = this.feed;
        const hasCurves = this.curves.isSettled || (isRunning && this.curves.resource.isSettled);
        return isComplete && hasCurves && (trials.objectives.length < 2 || this.front.isSettled);
    }

    close() {
        this.filterBar.close();
    }
}

export function resultsView(feed) {
    return new Results(feed);
}
