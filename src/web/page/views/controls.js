// Changing a run. When it is not running, each control shows the command to type instead.
import {h, setText, show} from "../base/dom.js";
import * as format from "../base/format.js";
import {own} from "../data/dimensions.js";

import {ask, showCommand} from "./dialogs.js";
import {spentOf} from "./parts.js";

const HINTS = new Map([
    ["parallel", "most trials at once, or max"],
    ["trials", "budget"],
    ["time", "budget, such as 2h"],
    ["cost", "budget, in US dollars"],
    ["target", "end at this score"],
    ["retries", "after a failure"],
    ["trial_timeout", "such as 30m"],
    ["grace", "time to exit when stopped"],
    ["wait_timeout", "for capacity"],
]);

function field(name, hint, input) {
    return h("label", h("span", name), input, h("span.note", hint));
}

/** The folder names it wherever the command is typed. */
function besom(verb, feed, ...words) {
    return format.shellLine("besom", verb, feed.experiment.folder, ...words);
}

function stopRun(feed) {
    ask({
        title: "Stop the run?",
        content: h("p", "Its running trials are cancelled. ", h("code", "besom resume"),
                   " goes on, and runs them again."),
        verb: "Stop run",
        isGrave: true,
        act: () => feed.post("stop", {}).then(() => "The run is stopping"),
    });
}

export function stopTrial(feed, trial) {
    ask({
        title: `Stop trial ${trial}?`,
        content: h("p", "It is cancelled for good, and does not count against the budget."),
        verb: "Stop trial",
        isGrave: true,
        act: () => feed.post("stop", {trial}).then(() => `Trial ${trial} is stopping`),
    });
}

/** Without `trial`, all that failed. */
export function rerun(feed, trial) {
    const title = trial ? `Rerun trial ${trial}`
                        : `Rerun ${format.plural(feed.experiment.trials.failed, "failed trial")}`;
    if (!feed.isRunning) {
        showCommand(
            {title, command: () => besom("rerun", feed, ...trial ? ["--trial", trial] : [])});
        return;
    }
    ask({
        title,
        content: h("p", "The same parameters run again, as soon as there is room."),
        verb: "Rerun",
        act: () =>
            feed.post("rerun", {trial})
                .then(({trials}) => `${format.plural(trials.length, "trial")} will run again`),
    });
}

function changeSettings(feed) {
    const rank = name => HINTS.has(name) ? [...HINTS.keys()].indexOf(name) : HINTS.size;
    const inputs =
        Object.entries(feed.experiment.settings)
            .sort(([a], [b]) => rank(a) - rank(b))
            .map(([name, value]) =>
                     h("input", {name, value, placeholder: "not set", autocomplete: "off"}));
    ask({
        title: "Limits",
        content:
            h("div.fields", inputs.map(input => field(input.name, HINTS.get(input.name), input))),
        verb: "Apply",
        async act() {
            const changed = inputs.filter(input => input.value.trim() !== input.defaultValue);
            if (!changed.length)
                return "Nothing was changed";
            const settings =
                Object.fromEntries(changed.map(input => [input.name, input.value.trim()]));
            const {parallel, reason} = await feed.post("set", {settings});
            return `Changed. Up to ${format.plural(parallel, "trial")} at once: ${reason}`;
        },
    });
}

/** The budget of trials, or if that is spent a larger one. Null when there is none. */
function roomyBudget({experiment}) {
    const budget = experiment.budget.trials;
    return budget && spentOf(experiment) >= budget ? 2 * budget : budget;
}

function resumeLine(feed, trials, ...flags) {
    return besom("resume", feed, ...flags, ...trials ? ["--trials", trials] : []);
}

function resume(feed) {
    const input = h("input", {value: roomyBudget(feed), inputmode: "numeric"});
    showCommand({
        title: "Resume",
        content: h("div.fields", field("trials", "in all", input)),
        command: () => resumeLine(feed, input.value.trim()),
    });
}

/** Returns the field, and a function for its value as text: undefined when it is left to besom. */
function parameterField(parameter, start) {
    const {name, choices} = parameter;
    if (!choices) {
        const input = h("input", {value: start, placeholder: "default", autocomplete: "off"});
        const read = () => input.value.trim() || undefined;
        return {name, read, element: field(name, format.range(parameter), input)};
    }
    const labels = choices.map(choice => format.setting(parameter, choice, 15));
    const menu = h("select", ["default", ...labels].map(label => h("option", label)));
    const literals = choices.map(format.literal);
    menu.selectedIndex = literals.indexOf(format.literal(start)) + 1;
    return {name, read: () => literals[menu.selectedIndex - 1], element: field(name, "", menu)};
}

/** The form starts from the parameters of `model`, a trial, if there is one. */
export function queuePoint(feed, model) {
    const fields =
        feed.experiment.parameters.filter(({kind}) => kind !== "constant")
            .map(parameter => parameterField(parameter, own(model?.params, parameter.name)));
    const given = () =>
        fields.map(({name, read}) => [name, read()]).filter(([, value]) => value !== undefined);
    const title = "Queue a point";
    const content = [
        model && h("p.note", `Starting from trial ${model.id}.`),
        h("div.fields", fields.map(({element}) => element)),
    ];
    if (!feed.isRunning) {
        const words = () => given().map(([name, value]) => `${name}=${value}`);
        const resumed = resumeLine(feed, roomyBudget(feed), "--detach");
        showCommand(
            {title, content, command: () => `${resumed} && ${besom("queue", feed, ...words())}`});
        return;
    }
    const act = () => feed.post("queue", {params: Object.fromEntries(given())})
                          .then(({trial}) => `Queued as trial ${trial}`);
    ask({title, content, verb: "Queue", act});
}

export function controlsView(feed) {
    const button = (text, act) => h("button", {onclick: act}, text);
    const rerunButton = button("", () => rerun(feed));
    const whileRunning =
        [button("Limits", () => changeSettings(feed)), button("Stop run", () => stopRun(feed))];
    const resumeButton = button("Resume", () => resume(feed));

    function update() {
        const {failed} = feed.experiment.trials;
        setText(rerunButton, `Rerun ${format.count(failed)} failed`);
        show(rerunButton, failed);
        whileRunning.forEach(element => show(element, feed.isRunning));
        show(resumeButton, !feed.isRunning);
    }

    const queueButton = button("Queue a point", () => queuePoint(feed, feed.experiment.best));
    return {element: h("div.row", rerunButton, queueButton, whileRunning, resumeButton), update};
}
