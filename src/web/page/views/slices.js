// A grid of small charts, one for each parameter.
import {fill, h} from "../base/dom.js";
import {Chart} from "../charts/chart.js";

import {chartCard} from "./parts.js";

export class Slices {
    constructor()
    {
        this.element = h("div.slices");
        this.cards = new Map();
    }

    /** Lays out a chart for each of `names`, and returns them in that order. */
    chartsFor(names)
    {
        for (const name of names.filter(name => !this.cards.has(name))) {
            const chart = new Chart(`Score against ${name}`);
            this.cards.set(name, {chart, element: chartCard(name, chart)});
        }
        fill(this.element, names, () => names.map(name => this.cards.get(name).element));
        return names.map(name => this.cards.get(name).chart);
    }
}
