// What all charts share: a canvas for the marks between SVG for the axes and for the pointer.
import {axisBottom, axisLeft} from "d3-axis";
import {create} from "d3-selection";

import {h, setAttribute, setText} from "../base/dom.js";
import {repaintNow} from "../base/pace.js";
import {route} from "../base/route.js";
import {theme} from "../base/theme.js";

import {axisOf, shortened} from "./scales.js";
import {hideTooltip, showTooltip} from "./tooltip.js";

export const CHARACTER_PX = 6.6;
export const OVERHANG_PX = 7;
const CANVAS_PX_MAX = 32000; // browsers leave a larger one blank

const charts = new WeakMap();
const sizes = new ResizeObserver(entries => {
    if (entries.some(({target}) => charts.get(target).isResized()))
        repaintNow();
});
const sightings = new IntersectionObserver(entries => {
    for (const {target, isIntersecting} of entries) {
        const chart = charts.get(target);
        chart.isInView = isIntersecting;
        if (isIntersecting && chart.isStale)
            repaintNow();
    }
}, {rootMargin: "150px"});

export class Chart {
    /** Until the first view is whole, charts out of sight are drawn too. */
    static isEager = true;

    constructor(label) {
        this.canvas = h("canvas", {role: "img", "aria-label": label});
        this.under = create("svg").attr("aria-hidden", true);
        this.over = create("svg");
        this.chosenMark = this.over.append("path").attr("class", "chosen");
        this.pointedMark = this.over.append("path").attr("class", "pointed");
        this.message = h("p.message");
        this.note = h("span.note");
        this.element =
            h("div.chart", this.under.node(), this.canvas, this.over.node(), this.message, {
                onpointermove: event => this.point(event),
                onpointerleave: () => this.point(null),
                onclick: event => this.open(event),
            });
        charts.set(this.element, this);
        sizes.observe(this.element);
        sightings.observe(this.element);
    }

    isResized() {
        return this.element.clientWidth !== this.width || this.element.clientHeight !== this.height;
    }

    /**
     * Calls `paint(context)`, unless the chart is out of sight or `facts` are as last time. It may
     * return `{near(x, y), find(id), trials}`, whose functions give a trial's `{id, points}`.
     */
    draw(facts, paint) {
        this.isStale = !this.isInView && !Chart.isEager;
        if (this.isStale || !this.element.clientWidth)
            return;
        const key = JSON.stringify([facts, theme.name, devicePixelRatio]);
        if (key !== this.key || this.isResized()) {
            this.key = key;
            this.width = this.element.clientWidth;
            this.height = this.element.clientHeight;
            const ratio =
                Math.min(devicePixelRatio, CANVAS_PX_MAX / Math.max(this.width, this.height));
            this.canvas.width = Math.round(this.width * ratio);
            this.canvas.height = Math.round(this.height * ratio);
            const context = this.canvas.getContext("2d");
            context.scale(ratio, ratio);
            context.lineJoin = "round";
            setText(this.message, "");
            this.marks = paint(context);
        }
        trace(this.chosenMark, this.marks?.find?.(Number(route.get("trial"))));
    }

    /** For `paint`, when there is nothing to draw. */
    say(message) {
        this.under.selectAll("*").remove();
        this.axesKey = null;
        setText(this.message, message);
        setText(this.note, "");
    }

    /** For `paint`: draws a grid for two shapes, as `axisOf` takes them, and returns their axes. */
    grid(xShape, yShape, xTitle) {
        const bottom = this.height - (xTitle ? 36 : 22), right = this.width - 8;
        const y = axisOf(yShape, [bottom - 12, 12], 32, OVERHANG_PX);
        const left = 10 + CHARACTER_PX * Math.max(3, ...y.ticks.map(tick => y.label(tick).length));
        const x = axisOf(xShape, [left + 10, right - 12], xShape.isTime ? 90 : 78, OVERHANG_PX);
        const shown = [x, y].map(axis => [axis.scale.domain(), axis.ticks.map(axis.label)]);
        const key = JSON.stringify([shown, right, bottom, xTitle]);
        if (key === this.axesKey)
            return {x, y};
        this.axesKey = key;
        const room =
            xShape.labels ? Math.floor((right - left) / x.ticks.length / CHARACTER_PX) : 20;
        this.under.selectAll("*").remove();
        this.under.append("g")
            .attr("transform", `translate(${left},0)`)
            .call(axisLeft(y.scale).tickValues(y.ticks).tickFormat(y.label).tickSize(left - right));
        this.under.append("g")
            .attr("transform", `translate(0,${bottom})`)
            .call(axisBottom(x.scale).tickValues(x.ticks).tickSize(4).tickFormat(
                tick => shortened(x.label(tick), room)));
        this.under.append("text")
            .attr("class", "title")
            .attr("x", (left + right) / 2)
            .attr("y", this.height - 3)
            .text(xTitle ?? "");
        return {x, y};
    }

    markAt(event) {
        const box = this.element.getBoundingClientRect();
        return this.marks?.near(event.clientX - box.left, event.clientY - box.top);
    }

    point(event) {
        const mark =
            event && !event.buttons && !event.target.closest(".axis") && this.markAt(event);
        trace(this.pointedMark, mark);
        setAttribute(this.element, "data-pointing", mark ? "" : null);
        if (mark)
            showTooltip(event, this.marks.trials, mark.id);
        else
            hideTooltip();
    }

    open(event) {
        const mark = !event.target.closest(".axis") && this.markAt(event);
        if (mark)
            route.go({trial: mark.id});
        hideTooltip();
    }
}

/** Outlines a line, or rings a dot. */
function trace(path, mark) {
    const points = mark ? mark.points : [];
    const ring = points.length === 1 ? "m-6,0a6,6 0 1 0 12,0a6,6 0 1 0 -12,0" : "";
    setAttribute(path.node(), "d", points.length ? `M${points.join("L")}${ring}` : null);
}
