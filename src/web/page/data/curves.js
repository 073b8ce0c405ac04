import {Resource} from "./resource.js";

const KEPT_MAX = 2000;

/** Learning curves, each fetched again only when its trial has reported more. */
export class Curves {
    constructor(feed, pointsMax) {
        Object.assign(this, {feed, pointsMax, kept: new Map(), stale: []});
        this.resource = new Resource(() => this.load(this.stale), 150);
    }

    stampOf(id) {
        const {reports, attempts, value} = this.feed.trials.byId[id];
        return `${id} ${reports} ${attempts} ${value}`;
    }

    /** Whether all that was last wanted is here, or cannot be had. */
    get isSettled() {
        return !this.stale.length || Boolean(this.resource.error);
    }

    /** @returns {{id: number, points: number[][]}[]} those of `ids` that are here so far */
    want(ids, objective) {
        this.stale = ids.filter(id => this.kept.get(id)?.stamp !== this.stampOf(id));
        if (this.stale.length)
            this.resource.want(this.stale.map(id => this.stampOf(id)).join());
        return ids
            .map(id => ({id, points: this.kept.get(id)?.byObjective.get(objective.name) ?? []}))
            .filter(curve => curve.points.length);
    }

    async load(ids) {
        const fresh =
            new Map(ids.map(id => [id, {stamp: this.stampOf(id), byObjective: new Map()}]));
        const {curves} =
            await this.feed.get("curves", {trials: ids.join(), points: this.pointsMax});
        for (const {trial, objective, points} of curves)
            fresh.get(trial)?.byObjective.set(objective, points.filter(point => point[1] !== null));
        for (const [id, entry] of fresh) {
            this.kept.delete(id);
            this.kept.set(id, entry);
        }
        [...this.kept.keys()].slice(0, -KEPT_MAX).forEach(id => this.kept.delete(id));
    }
}
