// Decides when to repaint. The browser may share its CPUs with the trials, so news is painted from
// an allowance of time: a lone report at once, a steady stream as often as the allowance pays for.
// Text and charts each have their own, so that costly charts do not hold back the numbers.

const SHARE = {
    attended: 0.15,
    calm: 0.03,
    flooded: 0.002
};
const SAVINGS_MS_MAX = 200;
const FLOOD_DEBT_MS = 20; // at its start, since what was drawn then would be stale at once
const ATTENTION_MS = 10000;

let touchedAt = -Infinity;
const floods = new Set();
let frame = 0;

for (const type of ["pointermove", "keydown", "wheel"])
    addEventListener(type, () => touchedAt = performance.now(), {passive: true});

function isAttended() {
    return performance.now() - touchedAt < ATTENTION_MS;
}

class Lane {
    /** News waits `gatherMs` for more to come, and at most `waitMsMax` for the allowance. */
    constructor(gatherMs, waitMsMax) {
        Object.assign(this, {gatherMs, waitMsMax, savingsMs: SAVINGS_MS_MAX, paintedAt: 0});
    }

    savingsAt(now) {
        return Math.min(SAVINGS_MS_MAX, this.savingsMs + (now - this.paintedAt) * share());
    }

    /** How long from `now` until the allowance pays for a repaint. */
    owedMs(now) {
        return Math.min(-this.savingsAt(now) / share(), this.paintedAt + this.waitMsMax - now);
    }

    request() {
        const now = performance.now();
        this.askedAt = this.askedAt ?? now;
        const waitMs = Math.max(this.owedMs(now), this.askedAt + this.gatherMs - now);
        clearTimeout(this.timer);
        if (waitMs > 0)
            this.timer = setTimeout(() => this.makeDue(), waitMs);
        else
            this.makeDue();
    }

    makeDue() {
        this.isDue = true;
        frame = frame || requestAnimationFrame(paintFrame);
    }

    pay(costMs) {
        const now = performance.now();
        const savingsMs = Math.min(this.savingsAt(now), floods.size ? 0 : Infinity);
        // Debt is bounded, so that a flood is not paid for long after it has ended.
        this.savingsMs = Math.max(savingsMs - costMs, -this.waitMsMax * share());
        this.paintedAt = now;
    }
}

function share() {
    return isAttended() ? SHARE.attended : floods.size ? SHARE.flooded : SHARE.calm;
}

const text = new Lane(0, 3000);
const charts = new Lane(150, 15000);
let isForNews = true;

function paintFrame() {
    // Charts go by what the text has laid out, so they are never painted without it.
    const lanes = charts.isDue ? [text, charts] : [text];
    const isCharged = isForNews;
    frame = 0;
    isForNews = true;
    const costsMs = lanes.map(lane => {
        const start = performance.now();
        lane.isDue = false;
        lane.askedAt = null;
        clearTimeout(lane.timer);
        lane.paint();
        return performance.now() - start;
    });
    // The browser's own layout and painting come after this function, and count too.
    const end = performance.now();
    setTimeout(() => {
        costsMs[lanes.length - 1] += performance.now() - end;
        if (isCharged)
            lanes.forEach((lane, i) => lane.pay(costsMs[i]));
    });
}

export function setPainters(paintText, paintCharts) {
    text.paint = paintText;
    charts.paint = paintCharts;
}

/** Says whether `source` adds trials faster than anyone could read. */
export function setFlooded(source, isFlooded) {
    const wasCalm = !floods.size;
    if (isFlooded)
        floods.add(source);
    else
        floods.delete(source);
    if (isFlooded && wasCalm)
        charts.pay(FLOOD_DEBT_MS);
}

/** How long news would wait to be shown, and so need not be fetched. */
export function newsWaitMs() {
    return text.owedMs(performance.now());
}

/** For news from the server. */
export function repaintSoon() {
    text.request();
    charts.request();
}

/** For news that is not worth drawing the charts again. */
export function repaintText() {
    text.request();
}

/** For what the user did, or is waiting for. */
export function repaintNow() {
    isForNews = false;
    charts.makeDue();
}

export function sleep(ms) {
    return new Promise(resolve => setTimeout(resolve, ms));
}

/** Resolves once the tab is in view. */
export async function whenVisible() {
    while (document.hidden)
        await new Promise(resolve => addEventListener("visibilitychange", resolve, {once: true}));
}
