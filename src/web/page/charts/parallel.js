// Parallel coordinates: a line for each trial through its parameters to its scores.
import {setText} from "../base/dom.js";
import {count} from "../base/format.js";
import {theme} from "../base/theme.js";
import {bestOf, sampleOf, standingsOf} from "../data/standings.js";

import {BrushedAxis, NAME_CHARACTER_PX} from "./brushed_axis.js";
import {Chart, OVERHANG_PX} from "./chart.js";
import {nearestLine, stroke} from "./marks.js";
import {axisOf, jitter} from "./scales.js";
import {NO_SCORES, placer} from "./scatter.js";

const LINES_MAX = 800; // more only turn into a wall
const GAP_PX_MIN = 88;
const MARGIN = {
    left: 72,
    right: 48,
    top: 32,
    bottom: 12,
    inactive: 30
};

export class Parallel {
    constructor() {
        this.chart = new Chart("Parallel coordinates");
        this.layer = this.chart.over.append("g");
        this.axes = new Map();
    }

    draw(scene, parameters) {
        const {trials, objective} = scene, {chart} = this;
        const dimensions = [...parameters, ...trials.objectives];
        chart.element.style.minWidth =
            `${MARGIN.left + MARGIN.right + (dimensions.length - 1) * GAP_PX_MIN}px`;
        chart.draw([scene.key, dimensions.map(dimension => dimension.key)], context => {
            const hasScores = standingsOf(trials, objective).ranked.length > 0;
            this.keepAxes(hasScores ? dimensions : []);
            if (!hasScores)
                return chart.say(NO_SCORES);
            return this.drawLines(context, scene, this.layOut(trials, dimensions));
        });
    }

    /** Axes are kept while they are shown, since one may have the focus or be dragged. */
    keepAxes(dimensions) {
        for (const [dimension, axis] of this.axes) {
            if (!dimensions.includes(dimension)) {
                axis.group.remove();
                this.axes.delete(dimension);
            }
        }
        for (const dimension of dimensions.filter(dimension => !this.axes.has(dimension)))
            this.axes.set(dimension, new BrushedAxis(this.layer, dimension));
    }

    /** Returns a function from an id to its line. */
    layOut(trials, dimensions) {
        const {width, height} = this.chart;
        const gap = (width - MARGIN.left - MARGIN.right) / Math.max(1, dimensions.length - 1);
        const hasFoot = dimensions.some(dimension => dimension.conditional);
        const bottom = height - MARGIN.bottom - (hasFoot ? MARGIN.inactive : 0),
              footY = height - 18;
        // Long names take turns on two lines, which doubles the room of each.
        const isStaggered = dimensions.some(({name}) => name.length * NAME_CHARACTER_PX > gap - 8);
        const top = MARGIN.top + (isStaggered ? 14 : 0);
        const corners = dimensions.map((dimension, i) => {
            const shape = dimension.sign ? standingsOf(trials, dimension).range : dimension;
            const axis = axisOf(shape, [bottom, top], 36, OVERHANG_PX);
            const x = Math.round(MARGIN.left + i * gap), column = trials.column(dimension);
            const spread = dimension.labels ? Math.min(0.3, dimension.labels.length / 14) : 0;
            this.axes.get(dimension).layOut(axis, x, gap, footY);
            this.axes.get(dimension).entitle(
                isStaggered && i % 2 ? 27 : 13,
                2 * Math.min(x, width - x, isStaggered ? gap - 4 : gap));
            const place = dimension.sign ? placer(trials, dimension, axis)
                                         : id => axis.place(column[id] + jitter(id) * spread);
            return id => [x, place(id) || footY];
        });
        return id => ({id, points: corners.map(corner => corner(id))});
    }

    drawLines(context, scene, lineOf) {
        const {trials, objective, filter} = scene;
        const {ranked, failed, inks} = standingsOf(trials, objective);
        const passing = ranked.filter(id => filter.passes[id]);
        for (const id of sampleOf(ranked.filter(id => !filter.passes[id]), LINES_MAX / 3))
            stroke(context, lineOf(id).points, theme.colours.faded, 1, 0.4);
        // Failures would drown the scores, so they show when the filter passes nothing else.
        const shown = passing.length ? passing : failed.filter(id => filter.passes[id]);
        const lines = Array.from(sampleOf(shown, LINES_MAX), lineOf).reverse();
        const [width, alpha] = lines.length < 30    ? [1.8, 0.9]
                               : lines.length < 200 ? [1, 0.7]
                                                    : [1, 0.35];
        for (const {id, points} of lines)
            stroke(context, points, theme.inks[inks[id]], width, alpha);
        if (passing.length)
            stroke(context, lineOf(bestOf(scene)).points, theme.colours.best, 2.2);
        const sampled = `${count(lines.length)} of ${count(shown.length)}: the best and a sample`;
        setText(this.chart.note,
                lines.length < shown.length ? sampled : "Drag along an axis to filter");
        const find = id => trials.byId[id]?.value != null && lineOf(id);
        return {trials, near: (x, y) => nearestLine(lines, x, y), find};
    }
}
