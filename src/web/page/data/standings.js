// How the trials stand by one objective: their order, the records, and a range that shows them
// well.
import {FAILED_INK, PRUNED_INK, SHADES} from "../base/theme.js";

import {STATE, STATES} from "./dimensions.js";

const DONE = STATES.indexOf("done"), PRUNED = STATES.indexOf("pruned");
const FAILED = STATES.indexOf("failed");
const FENCE = 5;             // times the distance from the best score to the third quartile
export const LOG_RATIO = 30; // between those two, from which a log axis shows more

/**
 * A range for scores that leaves out those so poor that they would flatten the rest.
 * @param {Float64Array} values in any order; they are sorted in place
 * @returns {{domain: number[], log: boolean}}
 */
export function scoreRange(values, sign) {
    if (!values.length)
        return {domain: [0, 1], log: false};
    values.sort();
    if (sign < 0)
        values.reverse();
    const best = values[0], quartile = values[Math.floor((values.length - 1) * 0.75)];
    const log = sign > 0 && best > 0 && quartile / best > LOG_RATIO;
    const distance = value => log ? Math.log(value / best) : Math.abs(value - best);
    const fence =
        values.length > 4 && quartile !== best ? distance(quartile) * (log ? 2 : FENCE) : Infinity;
    const last = values.findLastIndex(value => distance(value) <= fence);
    const domain = sign > 0 ? [best, values[last]] : [values[last], best];
    return {domain, log};
}

/**
 * @typedef {Object} Standings
 * @property {Uint32Array} ranked the trials with a final score, best first and done before pruned
 * @property {Uint32Array} failed
 * @property {Uint8Array} inks each one's colour, by id
 * @property {Object} range from `scoreRange`
 * @property {number} beyond how many scores lie outside it
 */

/** @returns {Standings} */
export function standingsOf(trials, objective) {
    return trials.derive(`standings ${objective.key}`, null, () => {
        const scores = trials.column(objective), states = trials.column(STATE), {sign} = objective;
        const ranked = trials.where(id => states[id] <= PRUNED && !Number.isNaN(scores[id]));
        ranked.sort((a, b) => states[a] - states[b] || sign * (scores[a] - scores[b]) || a - b);
        // A pruned trial's score is from early on, and would only stretch the scale.
        const done = ranked.filter(id => states[id] === DONE),
              judged = done.length > 1 ? done : ranked;
        const inks = new Uint8Array(trials.byId.length).fill(PRUNED_INK);
        const values = new Float64Array(judged.length);
        judged.forEach((id, rank) => {
            inks[id] = Math.floor(SHADES * rank / judged.length);
            values[rank] = scores[id];
        });
        const range = scoreRange(values, sign), [low, high] = range.domain;
        const beyond = ranked.filter(id => scores[id] < low || scores[id] > high).length;
        const failed = trials.where(id => states[id] === FAILED);
        failed.forEach(id => inks[id] = FAILED_INK);
        return {ranked, failed, inks, range, beyond};
    });
}

/** The id of the best trial that passes the filter. With `repeats`, the run knows better. */
export function bestOf({feed, trials, objective, filter}) {
    const {best} = feed.experiment;
    if (best?.repeats && objective === trials.objectives[0] && filter.passes[best.id])
        return best.id;
    return standingsOf(trials, objective).ranked.find(id => filter.passes[id]);
}

/**
 * Each time the best score improved, going through `ids` in their order. With `repeats`, a score
 * is the mean of a point's trials.
 * @returns {{id: number, score: number}[]}
 */
export function recordsOf(feed, objective, ids) {
    const {trials} = feed, repeats = feed.experiment.best?.repeats ?? 1;
    const scores = trials.column(objective), states = trials.column(STATE);
    const counted = feed.experiment.trials.done ? DONE : PRUNED;
    const records = [], points = new Map();
    let best = Infinity;
    for (const id of ids) {
        if (states[id] !== counted)
            continue;
        let score = scores[id];
        if (repeats > 1) {
            const {point} = trials.byId[id], all = [...points.get(point) ?? [], score];
            points.set(point, all);
            score = all.length === repeats ? all.reduce((a, b) => a + b) / repeats : NaN;
        }
        if (objective.sign * score < best) {
            best = objective.sign * score;
            records.push({id, score});
        }
    }
    return records;
}

/**
 * At most `most` of `ranked`: the best quarter of that, and a spread of the rest. The spread goes
 * by id, so that it hardly changes when a trial is added.
 */
export function sampleOf(ranked, most) {
    if (ranked.length <= most)
        return ranked;
    const top = most >> 2, share = (most - top) / (ranked.length - top);
    const scatter = id => (Math.imul(id, 0x9e3779b1) >>> 0) / 2 ** 32;
    return ranked.filter((id, rank) => rank < top || scatter(id) < share).subarray(0, most);
}
