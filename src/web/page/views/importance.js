// Which parameters matter.
import {fill, h} from "../base/dom.js";
import {count, percent} from "../base/format.js";
import {Resource} from "../data/resource.js";

import {card, meter} from "./parts.js";

const RESULTS_MIN = 8, BARS_MAX = 20, POOR_FIT = 0.3;
const GROWTH = 1.1; // of the results, before the costly answer is asked for again

export function importanceView(feed) {
    const resource = new Resource(() => feed.get("importance"), 5000);
    const note = h("span.note"), body = h("div.importance");
    const sharesOf = objective =>
        resource.value?.objectives.find(one => one.objective === objective.name);

    function refresh() {
        if (feed.results >= RESULTS_MIN)
            resource.want(feed.isRunning ? Math.floor(Math.log(feed.results) / Math.log(GROWTH))
                                         : -feed.results);
    }

    function update(objective) {
        const shares = sharesOf(objective);
        const excuse = resource.error?.message ?? (feed.results < RESULTS_MIN || resource.isSettled
                                                       ? `Shown from ${RESULTS_MIN} results on`
                                                       : "Working it out…");
        fill(note, shares ?? null,
             () =>
                 shares &&
                 `${count(shares.results)} results, ${percent(Math.max(0, shares.fit))} explained`);
        fill(body, shares ?? excuse, () => {
            if (!shares)
                return h("p.message", excuse);
            const ranked = Object.entries(shares.importance).sort((a, b) => b[1] - a[1]);
            return [
                shares.fit < POOR_FIT &&
                    h("p.note", "The parameters explain little, so this may be noise."),
                h("div.bars", ranked.slice(0, BARS_MAX)
                                  .map(([name, share]) => [h("span", {title: name}, name),
                                                           meter([["share", share / ranked[0][1]]]),
                                                           h("span.note", percent(share)),
            ])),
                ranked.length > BARS_MAX &&
                    h("p.note", `and ${ranked.length - BARS_MAX} that matter less`),
            ];
        });
    }

    return {element: card("Importance", note, body), refresh, update, sharesOf};
}
