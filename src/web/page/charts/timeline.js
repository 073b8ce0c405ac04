// Which trial ran where, and when.
import {max, min, sum} from "d3-array";
import {axisBottom} from "d3-axis";

import {setText} from "../base/dom.js";
import {moment} from "../base/format.js";
import {theme} from "../base/theme.js";
import {lanesOf} from "../data/lanes.js";

import {CHARACTER_PX} from "./chart.js";
import {axisOf, shortened} from "./scales.js";

const GROUP_GAP_PX = 8, GROUP_PX_MIN = 14, AXIS_PX = 24, LANES_PX = 420, LANE_PX_MAX = 26;

function colourOf(state) {
    const {colours} = theme;
    return colours[state] ??
           (state === "starting" || state === "stopping" ? colours.running : colours.cancelled);
}

/** Gives each group its `top` and the height of its lanes. */
function stack(groups) {
    const lanePx =
        Math.max(1, Math.min(LANE_PX_MAX, Math.floor(LANES_PX / sum(groups, g => g.lanes))));
    let top = 4;
    const rows = groups.map(group => {
        const row = {...group, top, height: Math.max(GROUP_PX_MIN, group.lanes * lanePx)};
        top += row.height + GROUP_GAP_PX;
        return {...row, lanePx: row.height / row.lanes};
    });
    return {rows, bottom: top};
}

function drawBars(context, row, x, [from, to], origin) {
    const paintedTo = new Float32Array(row.lanes), height = row.lanePx - (row.lanePx > 4 ? 2 : 0);
    const boxOf = bar => {
        const left = Math.round(x.place(bar.start - origin));
        const width = Math.round(x.place(bar.end - origin)) - left;
        return [
            left, row.top + bar.lane * row.lanePx, Math.max(1, width - (width > 4 ? 1 : 0)), height
        ];
    };
    for (const bar of row.bars) {
        // Of bars that share a pixel one is enough, but a failure is never hidden.
        const isCovered =
            x.place(bar.end - origin) <= paintedTo[bar.lane] && bar.state !== "failed";
        if (bar.end < from || bar.start > to || isCovered)
            continue;
        const [left, top, width] = boxOf(bar), label = String(bar.id);
        context.fillStyle = colourOf(bar.state);
        context.fillRect(left, top, width, height);
        paintedTo[bar.lane] = left + width;
        if (height >= 13 && width > label.length * CHARACTER_PX + 8) {
            context.fillStyle = theme.colours.card;
            context.fillText(label, left + 4, top + height / 2 + 4);
        }
    }
    return boxOf;
}

function drawFrame(chart, rows, x, bottom, left) {
    chart.under.selectAll("*").remove();
    chart.under.append("g")
        .attr("transform", `translate(0,${bottom})`)
        .call(axisBottom(x.scale)
                  .tickValues(x.ticks)
                  .tickFormat(x.label)
                  .tickSize(-bottom)
                  .tickPadding(6));
    chart.under.selectAll(".place")
        .data(rows)
        .join("text")
        .attr("class", "place")
        .attr("y", row => row.top + row.height / 2 + 3)
        .text(row => shortened(row.place || "trials", Math.floor((left - 8) / CHARACTER_PX)));
}

/** Shows the last `spanS` seconds, or with 0 everything. */
export function drawTimeline(chart, feed, spanS) {
    const {trials, isRunning} = feed, now = isRunning ? Date.now() / 1000 : 0;
    const {rows, bottom} = stack(lanesOf(trials, isRunning));
    chart.element.style.height = `${rows.length ? bottom + AXIS_PX : 80}px`;
    chart.draw([trials.version, Math.floor(now), spanS], context => {
        if (!rows.length)
            return chart.say("No trial has started yet");
        const origin = min(rows, row => row.bars[0].start);
        const to =
            Math.max(now, max(rows, row => max(row.bars, b => b.end < Infinity ? b.end : b.start)));
        const from = spanS ? Math.max(origin, to - spanS) : origin;
        const left =
            Math.min(chart.width / 3, 16 + CHARACTER_PX * max(rows, row => row.place.length || 6));
        const x = axisOf({domain: [from - origin, to - origin], isTime: true},
                         [left, chart.width - 20], 90);
        drawFrame(chart, rows, x, bottom, left);
        setText(chart.note, `since ${moment(origin)}`);
        context.font = `11px ${getComputedStyle(chart.element).fontFamily}`;
        const boxers = rows.map(row => drawBars(context, row, x, [from, to], origin));
        const near = (px, py) => {
            const i = rows.findIndex(row => py >= row.top && py < row.top + row.height);
            if (i < 0 || px < left)
                return null;
            const lane = Math.floor((py - rows[i].top) / rows[i].lanePx);
            const [early, late] = [px - 1, px + 1].map(pixel => x.scale.invert(pixel) + origin);
            const bar =
                rows[i].bars.find(b => b.lane === lane && b.end >= early && b.start <= late);
            return bar && {id: bar.id, points: outline(...boxers[i](bar))};
        };
        return {trials, near};
    });
}

function outline(left, top, width, height) {
    const right = left + width, bottom = top + height;
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
}
