// An experiment's trials, with typed columns so that a pass over 100,000 takes a millisecond.
import {
    ID,
    metricDimension,
    objectiveDimensions,
    parameterDimension,
    REPORTS,
    SECONDS,
    STATE
} from "./dimensions.js";

const METRICS_MAX = 16;
const COMPARED_MAX = 50; // in a longer list, something has surely changed

export class Trials {
    constructor(experiment) {
        /** By id. Until all are loaded it has holes. */
        this.byId = [];
        this.count = 0;
        this.version = 0;
        this.hasCurves = false;
        this.objectives = objectiveDimensions(experiment);
        this.parameters = experiment.parameters.filter(parameter => parameter.kind !== "constant")
                              .map(parameterDimension);
        this.metrics = [];
        this.metricNames = new Set(Object.keys(experiment.objectives));
        this.columns = new Map();
        this.derived = new Map();
    }

    get dimensions() {
        return [
            ID, STATE, ...this.objectives, ...this.parameters, ...this.metrics, REPORTS, SECONDS
        ];
    }

    /** Takes in new and changed trials. */
    apply(trials) {
        if (trials.length <= COMPARED_MAX)
            trials = trials.filter(t => JSON.stringify(t) !== JSON.stringify(this.byId[t.id]));
        for (const trial of trials) {
            this.count += !this.byId[trial.id];
            while (this.byId.length < trial.id)
                this.byId.push(undefined); // a jump would turn the array into a slow dictionary
            this.byId[trial.id] = trial;
            this.hasCurves = this.hasCurves || trial.reports > 1;
            this.noteMetrics(trial);
        }
        for (const [dimension, column] of this.columns) {
            if (column.length < this.byId.length)
                this.columns.delete(dimension);
            else
                trials.forEach(trial => column[trial.id] = dimension.read(trial));
        }
        this.version += trials.length > 0;
    }

    noteMetrics(trial) {
        for (const name in trial.metrics) {
            if (this.metrics.length < METRICS_MAX && !this.metricNames.has(name)) {
                this.metricNames.add(name);
                this.metrics.push(metricDimension(name));
            }
        }
    }

    /** @returns {Float64Array} a dimension's values by id, with NaN where there is none */
    column(dimension) {
        if (!this.columns.has(dimension)) {
            const column = new Float64Array(this.byId.length * 2).fill(NaN);
            for (let id = 1; id < this.byId.length; id++)
                column[id] = this.byId[id] ? dimension.read(this.byId[id]) : NaN;
            this.columns.set(dimension, column);
        }
        return this.columns.get(dimension);
    }

    /** @returns {Uint32Array} the ids for which `test(id)` holds, in order */
    where(test) {
        const ids = new Uint32Array(this.count);
        let length = 0;
        for (let id = 1; id < this.byId.length; id++) {
            if (this.byId[id] && test(id))
                ids[length++] = id;
        }
        return ids.subarray(0, length);
    }

    /** What `make` returns, kept under `name` until a trial or `facts` change. */
    derive(name, facts, make) {
        const key = JSON.stringify([this.version, facts]);
        if (this.derived.get(name)?.key !== key)
            this.derived.set(name, {key, value: make()});
        return this.derived.get(name).value;
    }
}
