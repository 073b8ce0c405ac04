// Learning curves.
import {extent} from "d3-array";

import {theme} from "../base/theme.js";
import {isActive} from "../data/dimensions.js";
import {bestOf, scoreRange, standingsOf} from "../data/standings.js";

import {disc, nearestLine, stroke} from "./marks.js";

function gridFor(chart, curves, objective) {
    const points = curves.flatMap(curve => curve.points), steps = points.map(point => point[0]);
    const range = scoreRange(Float64Array.from(points, point => point[1]), objective.sign);
    return chart.grid({domain: extent(steps), isWhole: steps.every(Number.isInteger)}, range,
                      "step");
}

function drawLines(chart, context, trials, objective, curves, styleOf) {
    const {x, y} = gridFor(chart, curves, objective);
    const lines = curves.map(
        ({id, points}) =>
            ({id, points: points.map(([step, value]) => [x.place(step), y.place(value)])}));
    lines.reverse().forEach(line => stroke(context, line.points, ...styleOf(line.id)));
    return {trials, lines, near: (px, py) => nearestLine(lines, px, py)};
}

/** Many trials' curves, the first on top. */
export function drawCurves(chart, scene, curves, version) {
    const {trials, objective, filter, key} = scene;
    chart.draw([key, version, curves.map(curve => curve.id)], context => {
        if (!curves.length)
            return chart.say(filter.isActive ? "No curve passes the filter" : "No curves yet");
        const {inks} = standingsOf(trials, objective);
        const best = bestOf(scene), isCrowded = curves.length > 20;
        const styleOf = id => id === best                 ? [theme.colours.best, 2.2]
                              : isActive(trials.byId[id]) ? [theme.colours.running, 1.6]
                              : isCrowded                 ? [theme.inks[inks[id]], 1, 0.65]
                                                          : [theme.inks[inks[id]], 1.6];
        const marks = drawLines(chart, context, trials, objective, curves, styleOf);
        for (const {points} of marks.lines.filter(({id}) => isActive(trials.byId[id])))
            disc(context, ...points.at(-1), 3, theme.colours.running);
        return {...marks, find: id => marks.lines.find(line => line.id === id)};
    });
}

/** One trial's curve, over that of the best. */
export function drawTrialCurve(chart, trials, objective, id, curves, version) {
    chart.draw([id, version, curves.map(curve => curve.id)], context => {
        if (!curves.some(curve => curve.id === id))
            return chart.say("No curve");
        const styleOf = other =>
            other === id ? [theme.colours.accent, 2] : [theme.colours.best, 1.2, 0.7];
        return drawLines(chart, context, trials, objective, curves, styleOf);
    });
}
