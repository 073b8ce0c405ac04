// The charts with a dot for each trial: best so far, score against a parameter, the Pareto front.
import {setText} from "../base/dom.js";
import {count} from "../base/format.js";
import {FADED_INK, FAILED_INK, theme} from "../base/theme.js";
import {ID} from "../data/dimensions.js";
import {bestOf, recordsOf, standingsOf} from "../data/standings.js";

import {disc, Dots, staircase, stroke} from "./marks.js";
import {jitter} from "./scales.js";

/**
 * @typedef {Object} Scene what the charts of results show
 * @property {Feed} feed
 * @property {Trials} trials
 * @property {Dimension} objective
 * @property {Object} filter from `filterOf`
 * @property {string} key changes when any of these does
 */

const CROWD = 100; // trials, from which those at one whole number are spread a little

export const NO_SCORES = "No trial has a final score yet";

/** A function from an id to its pixel on `axis`. */
export function placer(trials, dimension, axis) {
    const column = trials.column(dimension), {place} = axis;
    if (dimension.sign) { // a failure counts as worse than any score
        const {inks} = standingsOf(trials, dimension);
        return id => place(inks[id] === FAILED_INK ? dimension.sign * Infinity : column[id]);
    }
    if (dimension.labels)
        return id => place(column[id] + jitter(id) * 0.5);
    const [low, high] = axis.scale.domain(), isSparse = dimension.isWhole && high - low < 20;
    const spreadPx = isSparse && trials.count > CROWD ? 7 : 0;
    return id => place(column[id]) + jitter(id) * spreadPx;
}

/** Draws the trials that the filter drops in grey, and over them the others, the best on top. */
function drawTrials(context, {trials, objective, filter}, placeX, placeY) {
    const {ranked, failed, inks} = standingsOf(trials, objective);
    const total = ranked.length + failed.length, dots = new Dots(total);
    for (const passes of filter.isActive ? [0, 1] : [1]) {
        for (let i = 0; i < total; i++) {
            const id =
                i < ranked.length ? ranked[ranked.length - 1 - i] : failed[i - ranked.length];
            if (filter.passes[id] === passes)
                dots.add(id, placeX(id), placeY(id), passes ? inks[id] : FADED_INK);
        }
    }
    dots.draw(context, theme.inks);
    return {trials, near: (x, y) => dots.nearest(x, y), find: id => dots.find(id)};
}

function markBest(context, [x, y]) {
    disc(context, x, y, 5.5, theme.colours.card);
    disc(context, x, y, 4, theme.colours.best);
}

export function drawProgress(chart, scene) {
    const {feed, trials, objective, filter} = scene;
    chart.draw(scene.key, context => {
        const {ranked, range, beyond} = standingsOf(trials, objective),
                              last = trials.byId.length - 1;
        if (!ranked.length)
            return chart.say(NO_SCORES);
        const {x, y} = chart.grid({...ID, domain: [1, last]}, range, "trial");
        const marks = drawTrials(context, scene, x.place, placer(trials, objective, y));
        const records =
            recordsOf(feed, objective, filter.ids).map(({id,
                                                         score}) => [x.place(id), y.place(score)]);
        stroke(context, staircase(records, x.place(last)), theme.colours.best, 2);
        if (records.length)
            markBest(context, records.at(-1));
        setText(chart.note, beyond ? `${count(beyond)} off the scale, at its edge` : "");
        return marks;
    });
}

export function drawSlice(chart, scene, parameter) {
    const {trials, objective} = scene;
    chart.draw(scene.key, context => {
        const {ranked, range} = standingsOf(trials, objective), values = trials.column(parameter);
        const active =
            parameter.conditional ? ranked.filter(id => !Number.isNaN(values[id])) : ranked;
        if (!active.length)
            return chart.say(ranked.length ? "Inactive in every trial so far" : NO_SCORES);
        const {x, y} = chart.grid(parameter, range);
        const marks =
            drawTrials(context, scene, placer(trials, parameter, x), placer(trials, objective, y));
        const best = marks.find(bestOf(scene));
        if (best)
            markBest(context, best.points[0]);
        const inactive = ranked.length - active.length;
        setText(chart.note, [
            parameter.log && "log", inactive && `inactive in ${count(inactive)}`
        ].filter(Boolean).join(", "));
        return marks;
    });
}

/** @param {Object[]} front the trials that no other beats, going by all the objectives */
export function drawFront(chart, scene, other, front) {
    const {trials, objective} = scene;
    chart.draw([scene.key, other.key, front.map(trial => trial.id)], context => {
        if (!front.length)
            return chart.say(NO_SCORES);
        // The front's far ends are poor in one objective, and must not be taken for outliers.
        const rangeOf = dimension => {
            const {range} = standingsOf(trials, dimension);
            const all = [...range.domain, ...front.map(dimension.read)].sort((a, b) => a - b);
            return {log: range.log && all[0] > 0, domain: [all[0], all.at(-1)]};
        };
        const {x, y} = chart.grid(rangeOf(other), rangeOf(objective), other.name);
        const marks =
            drawTrials(context, scene, placer(trials, other, x), placer(trials, objective, y));
        const points =
            front.map(trial => [x.place(other.read(trial)), y.place(objective.read(trial))])
                .sort((a, b) => other.sign * (a[0] - b[0]));
        if (trials.objectives.length === 2)
            stroke(context, staircase(points, points.at(-1)[0]), theme.colours.best, 1.5);
        points.forEach(point => markBest(context, point));
        setText(chart.note, `${count(front.length)} on the front`);
        return marks;
    });
}
