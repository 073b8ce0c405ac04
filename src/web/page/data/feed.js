import {count} from "../base/format.js";
import {
    newsWaitMs,
    repaintNow,
    repaintSoon,
    repaintText,
    setFlooded,
    sleep,
    whenVisible
} from "../base/pace.js";

import {get, isReport, pathOf, post} from "./api.js";
import {Trials} from "./trials.js";

const FLOOD_TRIALS_PER_S = 30;
const ASKING_GAP_MS = 80;
const RETRY_MS = 1000;

const totalOf = experiment => Object.values(experiment.trials).reduce((a, b) => a + b);

/**
 * Follows one experiment, or of a huge one the part that the server picks. `trials` is replaced,
 * and `edition` changes, when another experiment takes over the name or the part has grown too
 * large.
 */
export class Feed {
    constructor(name) {
        Object.assign(this,
                      {name, path: pathOf(name), experiment: null, trials: null, error: null});
        Object.assign(this, {edition: 0, isComplete: false, rate: 0, heardAt: 0});
        this.follow();
    }

    get isRunning() {
        return !isReport && this.experiment.state === "running";
    }

    /** Changes whenever a trial gets its final score. */
    get results() {
        return this.experiment.trials.done + this.experiment.trials.pruned;
    }

    /** What a view must say if it shows only some of the trials; else "". */
    get caveat() {
        if (!this.isPartial)
            return "";
        const share = `${count(this.trials.count)} of the ${count(totalOf(this.experiment))}`;
        return `Only ${share} trials of ${this.name} are shown: the latest and the best.`;
    }

    get(part, query) {
        return get(`${this.path}/${part}`, query);
    }

    post(part, body) {
        return post(`${this.path}/${part}`, body);
    }

    /** Fetches a trial that the part lacks. If it changes, it comes again like any other. */
    async include(id) {
        const {trials} = this;
        if (!this.isPartial || !id || trials.byId[id] || id === this.includedId)
            return;
        this.includedId = id;
        const trial = await this.get(`trials/${id}`).catch(() => null);
        if (trial && !trials.byId[id])
            trials.apply([trial]);
        repaintNow();
    }

    close() {
        this.isClosed = true;
        setFlooded(this, false);
    }

    async follow() {
        while (!this.isClosed) {
            let restMs = RETRY_MS;
            try {
                restMs = await this.fetchChanges();
            } catch (error) {
                this.error = error;
                repaintNow();
            }
            if (isReport)
                return;
            if (restMs > 0)
                await sleep(restMs);
            await whenVisible();
        }
    }

    /** About how many trials were added in the last second, with `added` more just now. */
    rateWith(added) {
        const now = performance.now();
        this.rate = added ? this.rate * Math.exp((this.heardAt - now) / 1000) + added : 0;
        this.heardAt = now;
        return this.rate;
    }

    /** Returns how long to rest before asking again. */
    async fetchChanges() {
        const askedAt = performance.now();
        const query =
            this.trials ? {since: this.revision, ...(this.isComplete && {wait: 1})} : {part: 1};
        const {experiment, trials, revision, more, part = this.part} =
            await this.get("changes", query);
        if (this.isClosed)
            return 0;
        if (this.trials &&
            (experiment.created !== this.experiment.created || this.trials.count > 2 * part)) {
            this.edition++;
            Object.assign(this, {
                experiment: null,
                trials: null,
                isComplete: false,
                isPartial: false,
                includedId: 0
            });
            repaintNow();
            return 0;
        }
        const isAwaited = !this.trials || this.error || (!this.isComplete && !more) ||
                          experiment.state !== this.experiment.state;
        const isNews =
            trials.length || JSON.stringify(experiment) !== JSON.stringify(this.experiment);
        const added = this.isComplete ? trials.filter(({id}) => !this.trials.byId[id]).length : 0;
        const isFlooded = this.rateWith(added) > FLOOD_TRIALS_PER_S;

        this.trials = this.trials ?? new Trials(experiment);
        this.trials.apply(trials);
        Object.assign(this, {experiment, revision, part, error: null});
        this.isComplete = this.isComplete || !more;
        if (!more)
            this.isPartial = this.trials.count < totalOf(experiment);
        setFlooded(this, isFlooded);
        if (isAwaited)
            repaintNow();
        else if (!this.isComplete)
            repaintText();
        else if (isNews)
            repaintSoon();
        return more ? 0 : Math.max(newsWaitMs(), askedAt + ASKING_GAP_MS - performance.now());
    }
}
