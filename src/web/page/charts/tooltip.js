import {fill, h, show} from "../base/dom.js";

const PARAMETERS_MAX = 10;

export const tooltip = h("div.tooltip", {hidden: ""});

export function showTooltip(event, trials, id) {
    const trial = trials.byId[id];
    const row = dimension => [h("dt", dimension.name), h("dd", dimension.text(trial))];
    fill(tooltip, trial,
         () => [h("div.spread", h("b", `Trial ${id}`),
                  h("span.state", {"data-state": trial.state}, trial.state)),
                h("dl.pairs",
                  [...trials.objectives, ...trials.parameters.slice(0, PARAMETERS_MAX)].map(row)),
    ]);
    show(tooltip, true);
    const {clientX: x, clientY: y} = event, {offsetWidth: width, offsetHeight: height} = tooltip;
    tooltip.style.left = `${Math.max(4, x + width + 28 < innerWidth ? x + 14 : x - width - 14)}px`;
    tooltip.style.top = `${Math.max(4, Math.min(y + 14, innerHeight - height - 4))}px`;
}

export function hideTooltip() {
    show(tooltip, false);
}
