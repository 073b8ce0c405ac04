// Two experiments in one chart. A side is `{feed, trials, objective}`.
import {extent, min} from "d3-array";

import {theme} from "../base/theme.js";
import {LOG_RATIO, recordsOf, standingsOf} from "../data/standings.js";

import {disc, Dots, staircase, stroke} from "./marks.js";
import {jitter} from "./scales.js";
import {NO_SCORES} from "./scatter.js";

const colours = () => [theme.colours.accent, theme.colours.best];
const factsOf = sides => sides.map(({feed, trials}) => [feed.edition, trials.version]);

function sharedRange(sides) {
    const ranges = sides.map(({trials, objective}) => standingsOf(trials, objective))
                       .filter(({ranked}) => ranked.length)
                       .map(({range}) => range);
    const domain = extent(ranges.flatMap(range => range.domain));
    return ranges.length ? {domain, log: domain[0] > 0 && ranges.some(range => range.log)} : null;
}

/** A side's records as [trial or time, score], and how far it got. */
function raceOf({feed, trials, objective}, isByTime) {
    const ids = trials.where(id => !isByTime || trials.byId[id].ended);
    const start = min(ids, id => trials.byId[id].started);
    const at = isByTime ? id => trials.byId[id].ended - start : id => id;
    if (isByTime)
        ids.sort((a, b) => at(a) - at(b));
    const records = recordsOf(feed, objective, ids).map(({id, score}) => [at(id), score]);
    return {records, end: ids.length ? at(ids.at(-1)) : 0};
}

export function drawRace(chart, sides, isByTime) {
    chart.draw(factsOf(sides), context => {
        const races = sides.map(side => raceOf(side, isByTime)), range = sharedRange(sides);
        const scores = races.flatMap(race => race.records.map(record => record[1]));
        if (!scores.length)
            return chart.say(NO_SCORES);
        const [low, high] = extent(scores);
        const domain = [Math.max(low, range.domain[0]), Math.min(high, range.domain[1])];
        const across = [isByTime ? 0 : 1, Math.max(...races.map(race => race.end))];
        const {x, y} = chart.grid({domain: across, isTime: isByTime, isWhole: !isByTime},
                                  {domain, log: domain[0] > 0 && domain[1] / domain[0] > LOG_RATIO},
                                  isByTime ? "time since the first trial began" : "trial");
        races.forEach(({records, end}, i) => {
            const points = records.map(([at, score]) => [x.place(at), y.place(score)]);
            stroke(context, staircase(points, x.place(end)), colours()[i], 2);
            points.slice(-1).forEach(point => disc(context, ...point, 4, colours()[i]));
        });
    });
}

/** @param {Dimension[]} pair a parameter as each side has it; both are ranges, or both are not */
export function drawSharedSlice(chart, sides, pair) {
    chart.draw(factsOf(sides), context => {
        const range = sharedRange(sides);
        if (!range)
            return chart.say(NO_SCORES);
        const labels = pair[0].labels && [...new Set(pair.flatMap(parameter => parameter.labels))];
        const shape = labels ? {labels} : {
            domain: extent(pair.flatMap(parameter => parameter.domain)),
            log: pair.every(parameter => parameter.log),
            isWhole: pair.every(parameter => parameter.isWhole),
        };
        const {x, y} = chart.grid(shape, range);
        // The side with more trials goes beneath.
        for (const i of sides[0].trials.count < sides[1].trials.count ? [1, 0] : [0, 1]) {
            const {trials, objective} = sides[i], dots = new Dots(trials.count);
            const values = trials.column(pair[i]), scores = trials.column(objective);
            const places =
                labels && pair[i].labels.map(label => labels.indexOf(label) + (i - 0.5) * 0.36);
            for (const id of standingsOf(trials, objective).ranked) {
                const value = places ? places[values[id]] + jitter(id) * 0.28 : values[id];
                dots.add(id, x.place(value), y.place(scores[id]), i);
            }
            dots.draw(context, colours());
        }
    });
}
