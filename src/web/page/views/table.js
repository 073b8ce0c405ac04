// The table of trials. Only the rows in sight exist, so its length costs nothing.
import {h, setAttribute, setText, show} from "../base/dom.js";
import {count} from "../base/format.js";
import {route} from "../base/route.js";
import {ID, REPORTS, SECONDS, STATE} from "../data/dimensions.js";
import {filterOf} from "../data/filter.js";

import {card} from "./parts.js";

const ROW_PX = 28, ROWS_IN_SIGHT = 18, ROWS_SPARE = 6;
const ERROR = {
    key: "error",
    name: "error",
    labels: [],
    text: trial => trial.error ?? ""
};

function widthOf(column) {
    const longest = column === ERROR   ? 44
                    : column === STATE ? 11
                    : column === ID    ? 7
                    : column.labels
                        ? column.labels.reduce((most, label) => Math.max(most, label.length), 0)
                        : 8;
    return Math.min(column === ERROR ? 340 : 220,
                    (column.labels ? 32 : 22) + 7.8 * Math.max(longest, column.name.length + 1));
}

/** Errors come last, unless the filter passes only failures. */
function columnsFor({trials, experiment}, filter) {
    const {objectives, parameters, metrics, hasCurves} = trials;
    const rest = [...objectives, ...parameters, ...metrics, ...hasCurves ? [REPORTS] : [], SECONDS];
    if (!experiment.trials.failed)
        return [ID, STATE, ...rest];
    const isFailures = filter.ids.length && filter.ids.every(id => trials.byId[id].error);
    return isFailures ? [ID, STATE, ERROR, ...rest] : [ID, STATE, ...rest, ERROR];
}

/** Trials with no value come last, whichever way it goes. */
function sorted(trials, ids, dimension, direction) {
    if (dimension === ID)
        return direction > 0 ? ids : ids.slice().reverse();
    const values = trials.column(dimension), order = new Uint32Array(ids.length);
    const known = ids.filter(id => !Number.isNaN(values[id]));
    order.set(known.sort((a, b) => direction * (values[a] - values[b]) || a - b));
    order.set(ids.filter(id => Number.isNaN(values[id])), known.length);
    return order;
}

export class Table {
    constructor(feed) {
        // While it runs, what is new matters most; afterwards, what is best.
        Object.assign(this,
                      {feed, isNewestFirst: feed.isRunning, rows: [], columns: [], cursor: 0});
        this.head = h("tr");
        this.body =
            h("tbody", {onclick: event => this.open(event.target.closest("tr")?.dataset.trial)});
        this.table = h("table", h("thead", this.head), this.body);
        this.length = h("div", this.table);
        this.scroller = h("div.trials", this.length, {
            tabindex: 0,
            role: "group",
            "aria-label": "Table of trials. Up and Down choose one, and Enter opens it",
            onscroll: () => this.fillRows(),
            onkeydown: event => this.onKey(event),
        });
        this.note = h("span.note");
        this.nothing = h("p.empty");
        this.element = card("Trials", this.note, this.scroller, this.nothing);
    }

    update(objective) {
        const {trials} = this.feed, filter = filterOf(trials);
        this.setColumns(columnsFor(this.feed, filter));
        const asked = route.get("sort") ?? "";
        const named = trials.dimensions.find(({key}) => key === asked.replace(/^-/, ""));
        [this.sortedBy, this.direction] = named                ? [named, asked[0] === "-" ? -1 : 1]
                                          : this.isNewestFirst ? [ID, -1]
                                                               : [objective, objective.sign];
        this.order = trials.derive("order", [filter.key, this.sortedBy.key, this.direction],
                                   () => sorted(trials, filter.ids, this.sortedBy, this.direction));
        this.columns.forEach(
            (column, i) => setAttribute(this.head.children[i], "aria-sort",
                                        column === this.sortedBy &&
                                            (this.direction > 0 ? "ascending" : "descending")));
        setAttribute(this.table, "aria-rowcount", this.order.length + 1);
        this.length.style.height = `${(this.order.length + 1) * ROW_PX}px`;
        setText(this.note, count(this.order.length));
        setText(this.nothing, trials.count ? "No trial passes the filter" : "No trials yet");
        show(this.nothing, !this.order.length);
        this.fillRows();
    }

    setColumns(columns) {
        if (columns.length === this.columns.length &&
            columns.every((column, i) => column === this.columns[i]))
            return;
        this.columns = columns;
        this.head.replaceChildren(...columns.map(column => {
            const label = column === ERROR
                              ? column.name
                              : h("button", {onclick: () => this.sortBy(column)}, column.name);
            const cell =
                h(column.labels ? "th.words" : "th", {scope: "col", title: column.name}, label);
            cell.style.width = `${widthOf(column)}px`;
            return cell;
        }));
        this.table.style.minWidth =
            `${columns.reduce((sum, column) => sum + widthOf(column), 0)}px`;
        this.rows.splice(0).forEach(row => row.remove());
    }

    sortBy(column) {
        const direction = column === this.sortedBy ? -this.direction : column.sign ?? 1;
        this.scroller.scrollTop = 0;
        route.adjust({sort: (direction < 0 ? "-" : "") + column.key});
    }

    fillRows() {
        const {order, rows, feed} = this, most = ROWS_IN_SIGHT + 2 * ROWS_SPARE;
        const first =
            Math.max(0, Math.min(Math.floor(this.scroller.scrollTop / ROW_PX) - ROWS_SPARE,
                                 order.length - most));
        const ids = order.subarray(first, first + most), chosen = Number(route.get("trial"));
        rows.splice(ids.length).forEach(row => row.remove());
        while (rows.length < ids.length) {
            const cells = this.columns.map(
                column => h(column.labels ? "td.words" : "td", {"data-column": column.key}));
            rows.push(this.body.appendChild(h("tr", cells)));
        }
        this.length.style.paddingTop = `${first * ROW_PX}px`;
        ids.forEach((id, i) => {
            const row = rows[i], trial = feed.trials.byId[id];
            setAttribute(row, "data-trial", id);
            setAttribute(row, "aria-rowindex", first + i + 2);
            setAttribute(row, "data-state", trial.state);
            setAttribute(row, "aria-current", id === chosen && "true");
            row.classList.toggle("cursor", id === this.cursor);
            row.classList.toggle("winner", id === feed.experiment.best?.id);
            this.columns.forEach((column, j) => setText(row.children[j], column.text(trial)));
        });
    }

    open(id) {
        if (!id)
            return;
        this.cursor = Number(id);
        route.go({trial: id});
    }

    onKey(event) {
        if (event.target !== this.scroller || !this.order.length)
            return;
        const at = this.order.indexOf(this.cursor), last = this.order.length - 1;
        const to = {
            ArrowDown: at + 1,
            ArrowUp: at - 1,
            PageDown: at + ROWS_IN_SIGHT,
            PageUp: at - ROWS_IN_SIGHT,
            Home: 0,
            End: last,
            Enter: at,
        }[event.key];
        if (to === undefined)
            return;
        event.preventDefault();
        const index = Math.max(0, Math.min(to, last)), {scrollTop, clientHeight} = this.scroller;
        this.cursor = this.order[index];
        this.scroller.scrollTop =
            Math.min(index * ROW_PX, Math.max(scrollTop, (index + 2) * ROW_PX - clientHeight));
        if (event.key === "Enter")
            this.open(this.cursor);
        else if (route.get("trial"))
            route.adjust({trial: this.cursor});
        this.fillRows();
    }
}
