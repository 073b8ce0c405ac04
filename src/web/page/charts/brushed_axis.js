// One axis of the parallel coordinates, with a brush for the mouse, for touch and for the keys.
import {axisLeft} from "d3-axis";
import {brushY} from "d3-brush";
import {event as brushEvent} from "d3-selection";

import {setText} from "../base/dom.js";
import {number} from "../base/format.js";
import {brushes, setBrush} from "../data/filter.js";

import {CHARACTER_PX, OVERHANG_PX} from "./chart.js";
import {shortened} from "./scales.js";

export const NAME_CHARACTER_PX = 7.2;
const HALF_WIDTH_PX = 12;
const KEY_STEPS = 20;
const KEYS_HELP = "Up and Down move the brush, with Shift they resize it, and Escape removes it";

export function describeBrush({labels}, [low, high]) {
    if (labels)
        return labels.filter((_, i) => i >= low && i <= high).join(", ") || "none";
    if (low === -Infinity)
        return high === Infinity ? "any" : `≤ ${number(high)}`;
    return high === Infinity ? `≥ ${number(low)}` : `${number(low)} to ${number(high)}`;
}

export class BrushedAxis {
    constructor(parent, dimension) {
        this.dimension = dimension;
        this.group = parent.append("g").attr("data-axis", dimension.key);
        this.ticks = this.group.append("g").attr("class", "ticks").attr("aria-hidden", true);
        this.title = this.group.append("text").attr("class", "name");
        this.foot = this.group.append("text").attr("class", "title");
        this.brush = brushY().on("start brush end", () => this.onBrush());
        this.handle = this.group.append("g")
                          .attr("class", "axis")
                          .attr("tabindex", 0)
                          .attr("role", "slider")
                          .attr("aria-orientation", "vertical")
                          .attr("aria-label", `Brush on ${dimension.name}`)
                          .on("keydown", () => this.onKey(brushEvent));
        this.handle.append("title").text(`${dimension.name}: drag to filter. ${KEYS_HELP}.`);
    }

    /** @param axis from `axisOf`; `gap` is the room between two axes */
    layOut(axis, x, gap, footY) {
        const [bottom, top] = axis.scale.range(), room = Math.floor((gap - 14) / CHARACTER_PX);
        const key = JSON.stringify([axis.scale.domain(), axis.ticks, top, bottom, x, gap]);
        Object.assign(this, {axis, top: top - OVERHANG_PX, bottom: bottom + OVERHANG_PX});
        if (key !== this.key && !this.isDragged) {
            this.key = key;
            this.group.attr("transform", `translate(${x},0)`);
            this.ticks.call(
                axisLeft(axis.scale)
                    .tickValues(axis.ticks)
                    .tickSize(3)
                    .tickSizeOuter(0)
                    .tickFormat(tick =>
                                    shortened(axis.label(tick),
                                              Math.min(room, Math.floor((x - 6) / CHARACTER_PX)))));

            this.foot.attr("y", footY + 14).text(this.dimension.conditional ? "inactive" : "");
            this.brush.extent([[-HALF_WIDTH_PX, this.top], [HALF_WIDTH_PX, this.bottom]]);
            this.handle.call(this.brush);
        }
        const ends = brushes().get(this.dimension.key);
        this.handle.attr("aria-valuetext", ends ? describeBrush(this.dimension, ends) : "no brush");
        if (!this.isDragged)
            this.handle.call(this.brush.move, ends ? this.toPixels(ends) : null);
    }

    /** Writes its name at the height `y`, in at most `widthPx`. */
    entitle(y, widthPx) {
        setText(this.title.attr("y", y).node(),
                shortened(this.dimension.name, Math.floor(widthPx / NAME_CHARACTER_PX)));
    }

    toPixels([low, high]) {
        const margin = this.dimension.labels ? 0.45 : 0;
        return [this.axis.place(high + margin), this.axis.place(low - margin)];
    }

    /** A brush that reaches an end of the axis takes in all that lies beyond it. */
    toEnds([upper, lower]) {
        const {invert} = this.axis.scale, {labels} = this.dimension;
        if (labels)
            return [Math.max(0, Math.ceil(invert(lower))), Math.floor(invert(upper))];
        const perPixel = pixel => Math.abs(invert(pixel + 1) - invert(pixel));
        const digits = pixel =>
            Math.ceil(Math.log10(Math.abs(invert(pixel)) / perPixel(pixel) + 1)) + 1;
        const at = pixel => Number(invert(pixel).toPrecision(Math.min(17, digits(pixel))));
        return [
            lower > this.bottom - 1 ? -Infinity : at(lower),
            upper < this.top + 1 ? Infinity : at(upper)
        ];
    }

    onBrush() {
        const {type, selection, sourceEvent} = brushEvent;
        if (!sourceEvent)
            return; // moved by `layOut`
        this.isDragged = type !== "end";
        if (type !== "start")
            setBrush(this.dimension.key,
                     selection && selection[0] < selection[1] ? this.toEnds(selection) : null);
    }

    onKey(event) {
        const {key, labels} = this.dimension, ends = brushes().get(key);
        const direction = {ArrowUp: 1, ArrowDown: -1}[event.key];
        if (direction)
            setBrush(key, labels ? this.steppedChoices(ends, direction, event.shiftKey)
                                 : this.steppedRange(ends, direction, event.shiftKey));
        else if (ends && ["Escape", "Delete", "Backspace"].includes(event.key))
            setBrush(key, null);
        else
            return;
        event.preventDefault();
    }

    /** A new brush enters from the end that the key points away from. */
    steppedChoices(ends, direction, isResize) {
        const last = this.dimension.labels.length - 1;
        if (!ends)
            return direction > 0 ? [0, 0] : [last, last];
        const low = ends[0] + (isResize ? 0 : direction), high = ends[1] + direction;
        return low >= 0 && low <= high && high <= last ? [low, high] : ends;
    }

    steppedRange(ends, direction, isResize) {
        const {top, bottom} = this, length = bottom - top, step = -direction * length / KEY_STEPS;
        if (!ends)
            return this.toEnds(direction > 0 ? [bottom - length / 4, bottom]
                                             : [top, top + length / 4]);
        const [upper, lower] = this.toPixels(ends);
        if (isResize)
            return this.toEnds(
                [Math.max(top, Math.min(upper + step, lower - Math.abs(step))), lower]);
        const shift = Math.max(top - upper, Math.min(step, bottom - lower));
        return this.toEnds([upper + shift, lower + shift]);
    }
}
