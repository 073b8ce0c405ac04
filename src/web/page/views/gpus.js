// A tile for each GPU, with the switch that drains or adds it.
import {fill, h, setAttribute, show} from "../base/dom.js";
import {bytes} from "../base/format.js";

import {toast} from "./dialogs.js";
import {meter, stateLabel, trialLink} from "./parts.js";

const OFFERED = ["free", "in use", "taken"], OUT_OF_REACH = ["hidden", "lost"];

function detailsOf({model, state, memory_total: total, memory_free: free, trials, others}) {
    return [
        h("div.spread.note", h("span", model),
          total > 0 && h("span", `${bytes(total - free)} of ${bytes(total)}`)),
        meter([[state === "taken" ? "taken" : "share", total ? 1 - free / total : 0]]),
        h("div.row", trials.length ? trials.map(id => trialLink(id)) : h("span.note", "No trial")),
        others && h("p.others", `Others: ${others}`),
    ];
}

/** `onChanged` is called once the tuner has taken a change. */
export function gpuTile(feed, id, onChanged) {
    const send = (verb, more) =>
        feed.post(verb, {gpus: id, ...more}).then(onChanged, error => toast(error.message, true));
    const toggle = h("button.switch", {
        role: "switch",
        "aria-label": `Use GPU ${id}`,
        onclick: () => send(toggle.getAttribute("aria-checked") === "true" ? "drain" : "add"),
    });
    const hurry = h("button", "Stop its trials now", {
        title: "They run again elsewhere, at no cost to the budget",
        onclick: () => send("drain", {now: true}),
    });
    const state = h("span"), details = h("div.stack");

    function update(gpu) {
        const isOffered = OFFERED.includes(gpu.state);
        setAttribute(toggle, "aria-checked", String(isOffered));
        setAttribute(toggle, "disabled", OUT_OF_REACH.includes(gpu.state) && "");
        setAttribute(toggle, "title",
                     isOffered ? "Drain: let its trials finish, and start no more"
                               : "Add it to the run");
        show(hurry, gpu.state === "draining");
        fill(state, gpu.state, () => stateLabel(gpu.state));
        fill(details, gpu, () => detailsOf(gpu));
    }

    return {
        element: h("div.card.gpu", {"data-gpu": id},
                   h("header", h("h2", `GPU ${id}`), state, toggle), details, hurry),
        update
    };
}
