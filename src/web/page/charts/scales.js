// From a dimension's values to pixels and ticks.
import {range as upTo} from "d3-array";
import {scaleLinear, scaleLog} from "d3-scale";

import * as format from "../base/format.js";

const ROUND_SECONDS =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

function widened([low, high], log) {
    if (low < high)
        return [low, high];
    const margin = Math.abs(low) / 10 || 1;
    return log ? [low / 2, low * 2] : [low - margin, low + margin];
}

function logTicks(scale, most) {
    const [low, high] = scale.domain();
    const powers = upTo(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)) + 1);
    const within = digits =>
        powers.flatMap(power => digits.map(digit => Number(`${digit}e${power}`)))
            .filter(tick => tick >= low && tick <= high);
    const ticks =
        [[1, 2, 5], [1, 3]].map(within).find(list => list.length <= most + 1) ?? within([1]);
    return ticks.length < 2 ? scaleLinear([low, high], [0, 1]).ticks(most)
                            : thinned(ticks, most + 1);
}

function thinned(list, most) {
    const stride = Math.ceil(list.length / most);
    return list.filter((_, i) => i % stride === 0);
}

function ticksOf(scale, {labels, log, isWhole, isTime}, most) {
    const [low, high] = scale.domain();
    if (labels)
        return thinned(upTo(labels.length), most * 2);
    const step =
        isTime && (high - low) / most > 1 && ROUND_SECONDS.find(s => (high - low) / s <= most);
    if (step)
        return upTo(Math.ceil(low / step) * step, high, step);
    const ticks = log ? logTicks(scale, most) : scale.ticks(most);
    return isWhole ? ticks.filter(Number.isInteger) : ticks;
}

export function shortened(text, most) {
    return text.length > most ? `${text.slice(0, Math.max(1, most - 1))}…` : text;
}

/**
 * @param {{domain, labels, log, isWhole, isTime}} shape as of a dimension
 * @param {number[]} pixels of the lowest and the highest value
 * @returns {{scale, place, ticks, label}} `place` is `scale` for a hot loop; what lies outside the
 *     domain it puts `overhang` pixels past the end
 */
export function axisOf(shape, pixels, tickGap, overhang = 0) {
    const {labels, log} = shape;
    const domain = labels ? [-0.5, labels.length - 0.5] : widened(shape.domain, log);
    const scale = (log ? scaleLog : scaleLinear)(domain, pixels);
    const [from, to] = pixels, [low, high] = domain, outward = Math.sign(to - from) * overhang;
    const origin = log ? Math.log(low) : low;
    const slope = (to - from) / ((log ? Math.log(high) : high) - origin);
    const place = value => value < low ? from - outward
                           : value > high
                               ? to + outward
                               : from + slope * ((log ? Math.log(value) : value) - origin);
    const ticks = ticksOf(scale, shape, Math.max(3, Math.floor(Math.abs(to - from) / tickGap)));
    const label = labels         ? i => labels[i]
                  : shape.isTime ? format.duration
                                 : value => Math.abs(value) >= 1e4 && Math.abs(value) < 1e9
                                                ? format.count(value)
                                                : format.number(value, 7);
    return {scale, place, ticks, label};
}

/** A steady offset from -0.5 to 0.5 for each trial, to spread those that share a choice. */
export function jitter(id) {
    return (Math.imul(id, 0x85ebca6b) >>> 0) / 2 ** 32 - 0.5;
}
