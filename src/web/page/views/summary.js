// The head of the results: the best trial, and how far the run has got.
import {fill, h, setAttribute} from "../base/dom.js";
import * as format from "../base/format.js";
import {route} from "../base/route.js";
import {STATES} from "../data/dimensions.js";

import {figure, progressMeter, progressText, prose, trialLink} from "./parts.js";

const PARAMETERS_MAX = 12;

function bestPart(best, objective, parameters, isRunning) {
    const aim = `${objective.sign > 0 ? "Lowest" : "Highest"} ${objective.name}`;
    if (!best) {
        return [
            figure(aim, format.NOTHING),
            h("p.note",
              isRunning ? "The best trial shows here once one is done." : "No trial has a score."),
        ];
    }
    const shown = parameters.filter(parameter => !Number.isNaN(parameter.read(best)));
    const remark = best.repeats ? `, mean of ${best.repeats}`
                   : best.state === "pruned" ? ", pruned"
                                             : "";
    return [
        figure(aim, [objective.text(best), {"data-best": best.id}], trialLink(best.id), remark),
        h("dl.settings",
          shown.slice(0, PARAMETERS_MAX)
              .map(one => h("div", h("dt", one.name), h("dd", one.text(best)))),
          shown.length > PARAMETERS_MAX &&
              trialLink(best.id, `${shown.length - PARAMETERS_MAX} more`)),
    ];
}

function factsOf({search, stopping, elapsed, cost, budget}) {
    const outOf = (limit, spell) => limit ? ` of ${spell(limit)}` : "";
    return [
        format.elapsed(elapsed) + outOf(budget.time, format.duration),
        cost != null && format.dollars(cost) + outOf(budget.cost, format.dollars),
        budget.target != null && `target ${format.number(budget.target)}`,
        `search ${search}`,
        stopping !== "none" && `stopping ${stopping}`,
    ].filter(Boolean)
        .join(" · ");
}

function progressPart(experiment) {
    const stateButton = state =>
        h("button.state.link", `${format.count(experiment.trials[state])} ${state}`, {
            "data-state": state,
            title: "Show only these",
            onclick: () => route.adjust({filter: `state=${state}`}),
        });
    return [
        progressMeter(experiment),
        h("div.row", STATES.filter(state => experiment.trials[state]).map(stateButton)),
    ];
}

function remarkOn({isComplete, trials, experiment: {state, note}}) {
    if (!isComplete)
        return `Loading: ${format.count(trials.count)} trials so far`;
    return note && state === "running" ? `Waiting: ${note}` : note ?? "";
}

export function summaryView(feed) {
    const best = h("div.best"), progress = h("div.stack"), heading = h("div.spread"),
          note = h("p.note.remark");

    const element = h("section.card.summary", {"aria-label": "Summary"}, best,
                      h("div.stack", heading, progress, note));

    function update(bestTrial, objective, parameters) {
        const {experiment} = feed, facts = factsOf(experiment);
        fill(best,
             [
                 bestTrial, objective.key, parameters.slice(0, PARAMETERS_MAX).map(p => p.key),
                 feed.isRunning
             ],
             () => bestPart(bestTrial, objective, parameters, feed.isRunning));
        fill(heading, [progressText(experiment), facts],
             () => [h("span", h("b", progressText(experiment)), " trials"), h("span.note", facts)]);
        fill(progress, [experiment.trials, experiment.budget], () => progressPart(experiment));
        element.classList.toggle("live", feed.isRunning);
        const remark = remarkOn(feed);
        setAttribute(note, "title", remark);
        fill(note, remark, () => prose(remark));
    }

    return {element, update};
}
