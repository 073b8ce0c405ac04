import {repaintNow, repaintSoon} from "../base/pace.js";

const RETRY_MS = 2000;
const REST_PER_COST = 20;

/** Something from the server that is fetched when a view wants it, and again when it is stale. */
export class Resource {
    /** @param {number} restMs the least time between two fetches; a slow one is given more */
    constructor(load, restMs) {
        Object.assign(this, {load, restMs, value: null, error: null, version: 0, freeAt: 0});
    }

    /** Whether a first answer is in, good or bad. */
    get isSettled() {
        return this.version > 0;
    }

    /** Returns what there is, and sees to a fetch if it was made for another `stamp`. */
    want(stamp) {
        if (stamp === this.stamp || this.isLoading)
            return this.value;
        const waitMs = this.freeAt - performance.now();
        clearTimeout(this.timer);
        if (waitMs > 0)
            this.timer = setTimeout(repaintSoon, waitMs);
        else
            this.fetch(stamp);
        return this.value;
    }

    /** The next `want` fetches at once, as after something that the user did. */
    expire() {
        this.stamp = undefined;
        this.freeAt = 0;
        this.isAwaited = true;
    }

    async fetch(stamp) {
        const start = performance.now();
        const wasAwaited = this.isAwaited || !this.isSettled;
        Object.assign(this, {stamp, isLoading: true, isAwaited: false});
        try {
            this.value = await this.load();
            this.error = null;
        } catch (error) {
            this.error = error;
            this.stamp = error.status === 404 ? stamp : undefined;
        }
        const now = performance.now();
        const restMs = Math.min((now - start) * REST_PER_COST, this.restMs * 6);
        if (!this.isAwaited)
            this.freeAt = now + Math.max(this.restMs, this.error ? RETRY_MS : restMs);
        this.isLoading = false;
        this.version++;
        if (wasAwaited || this.isAwaited)
            repaintNow();
        else
            repaintSoon();
    }
}
