// Which trials pass the brushes and the filter box. Both live in the address.
import {route} from "../base/route.js";

const BRUSH = "brush.";

/** @returns {Map<string, number[]>} the low and high end of each brush, by its dimension's key */
export function brushes() {
    return new Map(route.entries()
                       .filter(([key]) => key.startsWith(BRUSH))
                       .map(([key, ends]) => [key.slice(BRUSH.length), ends.split("_").map(Number)])
                       .filter(([, ends]) => ends.length === 2 && !ends.some(Number.isNaN)));
}

/** Null removes it. */
export function setBrush(key, ends) {
    route.adjust({[BRUSH + key]: ends?.join("_")});
}

export function clearFilters() {
    for (const key of brushes().keys())
        setBrush(key, null);
    route.adjust({filter: null});
}

const COMPARISONS = {
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
    ">": (a, b) => a > b,
    ">=": (a, b) => a >= b,
    "=": (a, b) => a === b,
    "==": (a, b) => a === b,
    "!=": (a, b) => a !== b,
};

/** Returns a test of an id, or a string that says what is wrong. */
function comparison(trials, name, operator, operand) {
    const dimension = trials.dimensions.find(d => d.key === `p.${name}`) ??
                      trials.dimensions.find(d => d.name === name || d.key === name);
    if (!dimension)
        return `There is no column “${name}”`;
    const compare = COMPARISONS[operator], column = trials.column(dimension);
    const isNumber = operand !== "" && !Number.isNaN(Number(operand));
    if (!dimension.labels)
        return isNumber ? id => compare(column[id], Number(operand)) : `${name} needs a number`;
    const passing = dimension.labels.map(label => isNumber ? compare(Number(label), Number(operand))
                                                           : compare(label, operand));
    return id => passing[column[id]];
}

/** A bare word is looked for in the id, the state, the choices and the error. */
function search(trials, word) {
    const has = text => text?.toLowerCase().includes(word.toLowerCase());
    const choices = trials.dimensions.filter(d => d.labels?.some(has))
                        .map(d => [d.labels.map(has), trials.column(d)]);
    return id => id === Number(word) || has(trials.byId[id].error) ||
                 choices.some(([passing, column]) => passing[column[id]]);
}

function termsOf(trials, text) {
    const words = text.replace(/\s*(<=|>=|==|!=|[<>=])\s*/g, "$1").split(/\s+/).filter(Boolean);
    return words.map(word => {
        const parts = /^([^<>=!]+)(<=|>=|==|!=|[<>=])(.*)$/.exec(word);
        return parts ? comparison(trials, ...parts.slice(1)) : search(trials, word);
    });
}

/**
 * @returns {{key: string, ids: Uint32Array, passes: Uint8Array, isActive: boolean, mistake:
 *     string}} `passes` is by id. A term with a mistake is left out.
 */
export function filterOf(trials) {
    const text = route.get("filter") ?? "", ranges = brushes();
    const key = JSON.stringify([text, ...ranges]);
    return trials.derive("filter", key, () => {
        const terms = termsOf(trials, text);
        const tests = terms.filter(term => typeof term === "function");
        for (const dimension of trials.dimensions.filter(d => ranges.has(d.key))) {
            const column = trials.column(dimension), [low, high] = ranges.get(dimension.key);
            tests.push(id => column[id] >= low && column[id] <= high);
        }
        const ids = trials.where(id => tests.every(test => test(id)));
        const passes = new Uint8Array(trials.byId.length);
        ids.forEach(id => passes[id] = 1);
        const mistake = terms.find(term => typeof term === "string") ?? "";
        return {key, ids, passes, isActive: tests.length > 0, mistake};
    });
}
