// Pieces that several views use.
import {fill, h, show} from "../base/dom.js";
import * as format from "../base/format.js";
import {route} from "../base/route.js";
import {STATES} from "../data/dimensions.js";

/**
 * @typedef {Object} View
 * @property {HTMLElement} element
 * @property {function()} update brings its text up to date
 * @property {function()=} draw brings its charts up to date
 * @property {function(): boolean=} isWhole whether it shows all that it is going to
 * @property {function()=} close
 */

/** A place that holds one view at a time. */
export class Slot {
    constructor(selector) {
        Object.assign(this, {element: h(selector), key: null, view: null});
    }

    /** Replaces the view unless `key` is the same. A null key leaves the place empty. */
    show(key, make) {
        if (key === this.key)
            return;
        this.view?.close?.();
        this.key = key;
        this.view = key === null ? null : make();
        this.element.replaceChildren(this.view?.element ?? "");
    }
}

export function card(title, extras, ...content) {
    return h("section.card", {"aria-label": title}, h("header", h("h2", {title}, title), extras),
             content);
}

export function chartCard(title, chart, ...extras) {
    return card(title, [chart.note, extras], chart.element);
}

export function empty(title, ...content) {
    return h("div.empty", h("h2", title), content);
}

export function figure(label, value, ...remark) {
    return h("div.figure", h("span.label", label), h("strong", value), h("span.note", remark));
}

export function stateLabel(state) {
    return h("span.state", {"data-state": state}, state);
}

export function trialLink(id, text = `trial ${id}`) {
    // The view may have changed since the link was made.
    const onclick = event => event.currentTarget.href = route.link({trial: id});
    return h("a", {href: route.link({trial: id}), onclick}, text);
}

/** The server's sentences mark commands with backticks. */
export function prose(text) {
    return text.split("`").map((piece, i) => i % 2 ? h("code", piece) : piece);
}

/** @param {Array[]} rows each a name and a value; those with no value are left out */
export function pairs(rows) {
    return h("dl.pairs", rows.filter(row => row?.[1] != null && row[1] !== false)
                             .map(([name, value]) => [h("dt", name), h("dd", value)]));
}

export function table(headings, rows) {
    return h("div.scroller",
             h("table.plain", h("thead", h("tr", headings.map(heading => h("th", heading)))),
               h("tbody", rows.map(row => h("tr", row.map(cell => h("td", cell)))))));
}

export function commandLine(text) {
    const code = h("code", text);
    const button = h("button", "Copy", {
        async onclick() {
            // The clipboard is out of reach over plain HTTP from another host.
            getSelection().selectAllChildren(code);
            const isCopied =
                await navigator.clipboard?.writeText(text).then(() => true, () => false);
            button.textContent =
                isCopied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
        },
        onblur: () => button.textContent = "Copy",
    });
    return h("div.command", code, button);
}

/** @param {Array[]} parts each a state, which gives its colour, and its share of the whole */
export function meter(parts) {
    return h("div.meter", parts.filter(([, share]) => share > 0).map(([state, share]) => {
        const part = h("span", {"data-state": state});
        part.style.width = `${share * 100}%`;
        return part;
    }));
}

/** The trials that count against the budget. */
export function spentOf({trials}) {
    return trials.done + trials.pruned + trials.failed;
}

export function progressText(experiment) {
    const budget = experiment.budget.trials;
    return format.count(spentOf(experiment)) + (budget ? ` of ${format.count(budget)}` : "");
}

export function progressMeter(experiment) {
    const states = STATES.slice(0, STATES.indexOf("waiting"));
    const begun = states.reduce((sum, state) => sum + experiment.trials[state], 0);
    const whole = Math.max(experiment.budget.trials, begun);
    return meter(states.map(state => [state, experiment.trials[state] / whole]));
}

/** A menu whose choice is kept in the address under `key`. `offer` takes [value, text] pairs. */
export function chooser(label, key) {
    const element =
        h("select", {"aria-label": label, onchange: () => route.adjust({[key]: element.value})});
    const offer = options => {
        fill(element, options, () => options.map(([value, text]) => h("option", {value}, text)));
        const [chosen] = options.find(([value]) => value === route.get(key)) ?? options[0];
        if (element.value !== chosen)
            element.value = chosen;
        show(element, options.length > 1);
        return chosen;
    };
    return {element, offer};
}

/** Of `dimensions`, the one that `menu` is set to. */
export function chosenDimension(menu, dimensions) {
    const name = menu.offer(dimensions.map(dimension => [dimension.name, dimension.name]));
    return dimensions.find(dimension => dimension.name === name);
}
