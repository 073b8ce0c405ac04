// The filter box, and a chip for each brush.
import {fill, h, setText, show} from "../base/dom.js";
import {count} from "../base/format.js";
import {route} from "../base/route.js";
import {describeBrush} from "../charts/brushed_axis.js";
import {brushes, clearFilters, filterOf, setBrush} from "../data/filter.js";

import {stateLabel} from "./parts.js";

function exampleFor({parameters}) {
    const range = parameters.find(one => one.domain), choice = parameters.find(one => one.labels);
    const terms = [
        range && `${range.name}<${range.domain[1]}`, choice && `${choice.name}=${choice.labels[0]}`
    ];
    return `Filter: ${terms.filter(Boolean).join(" ")} state=done`;
}

export function filterBar(feed, ...extras) {
    const {trials} = feed;
    const input = h("input", {
        type: "search",
        "aria-label": "Filter",
        placeholder: exampleFor(trials),
        spellcheck: "false",
        oninput: () => route.adjust({filter: input.value}),
    });
    const chips = h("div.row"), tally = h("span.note", {role: "status"}), mistake = h("span.error");
    const clear = h("button.link", {onclick: clearFilters}, "Clear");
    const pruned = h("span.state.faint", "pruned");
    const failed = stateLabel("failed");
    const legend = h("span.legend.note", "best", h("span.shades"), "worst", pruned, failed);

    function onkeydown(event) {
        if (event.key === "/" && !event.target.closest("input, select, dialog")) {
            event.preventDefault();
            input.focus();
        }
    }

    function chip(dimension, ends) {
        const text = `${dimension.name}: ${describeBrush(dimension, ends)}`;
        return h("button.chip", {onclick: () => setBrush(dimension.key, null), title: "Remove"},
                 text, " ×");
    }

    function update() {
        const filter = filterOf(trials), ranges = brushes(), text = route.get("filter") ?? "";
        if (input.value !== text)
            input.value = text;
        const brushed = trials.dimensions.filter(({key}) => ranges.has(key));
        fill(chips, [brushed.length, String([...ranges])],
             () => brushed.map(one => chip(one, ranges.get(one.key))));
        setText(tally, filter.isActive
                           ? `${count(filter.ids.length)} of ${count(trials.count)} trials`
                           : "");
        setText(mistake, filter.mistake);
        show(clear, filter.isActive);
        show(failed, feed.experiment.trials.failed);
        show(pruned, feed.experiment.trials.pruned);
    }

    addEventListener("keydown", onkeydown);
    return {
        element: h("div.filter.row", {role: "search"}, input, chips, tally, clear, mistake, legend,
                   extras),
        update,
        close: () => removeEventListener("keydown", onkeydown),
    };
}
