// A grid of small charts, one for each parameter.
import {fill, h} from "../base/dom.js";
import {Chart} from "../charts/chart.js";

import {chartCard} from "./parts.js";

const COLUMN_PX_MIN = 236;

export class Slices {
    constructor() {
        this.element = h("div.slices");
        this.cards = new Map();
    }

    /** Lays out a chart for each of `names`, and returns them in that order. */
    chartsFor(names) {
        for (const name of names.filter(name => !this.cards.has(name))) {
            const chart = new Chart(`Score against ${name}`);
            this.cards.set(name, {chart, element: chartCard(name, chart)});
        }
        fill(this.element, names, () => names.map(name => this.cards.get(name).element));
        this.balance(names.length);
        return names.map(name => this.cards.get(name).chart);
    }

    /** Seven charts look better as four and three than as five and two. */
    balance(count) {
        const most = Math.max(2, Math.floor(innerWidth / COLUMN_PX_MIN));
        const columns = Math.ceil(count / Math.ceil(count / most)) || 1;
        this.element.style.gridTemplateColumns = `repeat(${columns}, minmax(0, 1fr))`;
    }
}
