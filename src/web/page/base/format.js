// Numbers, times and values as people read them.
import {format} from "d3-format";

export const NOTHING = "–";
export const count = format(",d");
export const percent = format(".0%");
const cents = format("$,.2f");

export function dollars(amount) {
    return amount == null ? NOTHING : cents(amount);
}

export function number(value, digits = 4) {
    if (!Number.isFinite(value))
        return NOTHING;
    const size = Math.abs(value);
    if (Number.isInteger(value) && size < 1e9)
        return String(value);
    if (size < 1e-3 || size >= 1e9)
        return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
    return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** A parameter's value as besom takes it back. A choice may be a list or a map. */
export function literal(value) {
    return typeof value === "string" ? value : JSON.stringify(value);
}

/** A value, or undefined if inactive. Choices get more digits, or 0.99999 would read as 1. */
export function setting({kind, choices}, value, digits = choices ? 7 : 4) {
    if (typeof value === "number" || value === undefined)
        return number(value, digits);
    if (kind === "switch")
        return value ? "on" : "off";
    return literal(value);
}

export function duration(seconds) {
    if (!Number.isFinite(seconds))
        return NOTHING;
    if (seconds < 1)
        return seconds > 0 ? `${number(seconds * 1000, 2)} ms` : "0 s";
    if (seconds < 59.5)
        return `${number(seconds, 2)} s`;
    const whole = Math.round(seconds);
    const [size, unit, partSize, partUnit] = whole < 3600    ? [60, "m", 1, "s"]
                                             : whole < 86400 ? [3600, "h", 60, "m"]
                                                             : [86400, "d", 3600, "h"];
    const part = Math.floor(whole % size / partSize);
    return `${Math.floor(whole / size)}${unit}${part ? ` ${part}${partUnit}` : ""}`;
}

/** Of a run: in whole seconds, unless that is none. */
export function elapsed(seconds) {
    return duration(Math.round(seconds) || seconds);
}

export function bytes(size) {
    return size >= 2 ** 30 ? `${number(size / 2 ** 30, 3)} GB` : `${Math.round(size / 2 ** 20)} MB`;
}

export function moment(unixTime) {
    return new Date(unixTime * 1000).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
}

export function plural(amount, noun) {
    return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function shellLine(...words) {
    const quote = word =>
        /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
    return words.map(String).map(quote).join(" ");
}

/** What a parameter may be, spelled as in an experiment's file. */
export function range(parameter) {
    if (parameter.choices)
        return parameter.choices.map(choice => setting(parameter, choice)).join(", ");
    const {log, low, high, step} = parameter;
    const hasStep = step && !(parameter.kind === "int" && step === 1);
    const end = value => parameter.kind === "float" && Number.isInteger(value) ? value.toFixed(1)
                                                                               : number(value, 15);
    return `${log ? "log:" : ""}${end(low)}..${end(high)}${hasStep ? `:${step}` : ""}`;
}
