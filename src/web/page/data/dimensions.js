// The things about a trial that can be plotted, sorted and filtered, each read as one number.
import * as format from "../base/format.js";

export const STATES = [
    "done", "pruned", "failed", "running", "starting", "stopping", "paused", "waiting", "cancelled"
];

export function isActive(trial) {
    return trial.state === "running" || trial.state === "starting" || trial.state === "stopping";
}

/**
 * @typedef {Object} Dimension
 * @property {string} key its name in addresses
 * @property {string} name
 * @property {function(Object): number} read NaN for none; with `labels`, an index into them
 * @property {function(Object): string} text
 * @property {string[]=} labels
 */

function numeric(key, name, get, more) {
    const read = trial => get(trial) ?? NaN;
    return {key, name, read, text: trial => format.number(read(trial)), ...more};
}

/** A Map tells lists and maps apart by identity, and each trial has its own. */
const keyOf = choice => choice instanceof Object ? JSON.stringify(choice) : choice;

function categorical(key, parameter, get) {
    const {name, choices, conditional} = parameter;
    const places = new Map(choices.map((choice, i) => [keyOf(choice), i]));
    const labels = choices.map(choice => format.setting(parameter, choice));
    const read = trial => places.get(keyOf(get(trial))) ?? NaN;
    const text = trial => format.setting(parameter, get(trial));
    return {key, name, labels, read, text, conditional};
}

/** Names are the user's, and may be "constructor". */
export function own(object, name) {
    return object && Object.hasOwn(object, name) ? object[name] : undefined;
}

export function parameterDimension(parameter) {
    const {name, choices, conditional, low, high, log, kind} = parameter;
    const get = trial => own(trial.params, name);
    if (choices)
        return categorical(`p.${name}`, parameter, get);
    return numeric(`p.${name}`, name, get,
                   {conditional, log, domain: [low, high], isWhole: kind === "int"});
}

export function objectiveDimensions(experiment) {
    return Object.entries(experiment.objectives).map(([name, aim], i) => {
        const get = i ? trial => own(trial.values, name) : trial => trial.value;
        // Multiplied by `sign`, a lower score is always the better one.
        const sign = aim === "maximize" ? -1 : 1;
        return numeric(i ? `v.${name}` : "value", name, get,
                       {sign, text: trial => format.number(get(trial), 5)});
    });
}

export function metricDimension(name) {
    return numeric(`m.${name}`, name, trial => own(trial.metrics, name));
}

export function secondsOf(trial) {
    const end = isActive(trial) ? Date.now() / 1000 : trial.ended;
    return trial.started && end ? Math.max(0, end - trial.started) : NaN;
}

export const ID = numeric("id", "trial", trial => trial.id, {isWhole: true});
export const STATE = categorical("state", {name: "state", choices: STATES}, trial => trial.state);
export const REPORTS = numeric("reports", "reports", trial => trial.reports);
export const SECONDS =
    numeric("seconds", "time", secondsOf, {text: trial => format.duration(secondsOf(trial))});
