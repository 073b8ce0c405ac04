// Lays attempts out for the timeline: a group for each place, and in it as many lanes as ran at
// once.
import {isActive} from "./dimensions.js";

function placesOf({gpus, host}) {
    if (!gpus?.length)
        return [host ?? ""];
    return gpus.map(gpu => `${host ? `${host} ` : ""}GPU ${gpu}`);
}

function pack(bars) {
    const ends = [];
    bars.sort((a, b) => a.start - b.start);
    for (const bar of bars) {
        const free = ends.findIndex(end => end <= bar.start);
        bar.lane = free < 0 ? ends.length : free;
        ends[bar.lane] = bar.end;
    }
    return ends.length;
}

/**
 * @returns {{place: string, lanes: number, bars: Object[]}[]} A bar has `id`, `state`, `lane`,
 *     `start` and `end`, which is Infinity while it runs. An earlier attempt's state is "earlier".
 */
export function lanesOf(trials, isRunning) {
    return trials.derive("lanes", isRunning, () => {
        const places = new Map();
        const add = (id, attempt, state, end) => {
            for (const place of attempt.started && end ? placesOf(attempt) : []) {
                if (!places.has(place))
                    places.set(place, []);
                places.get(place).push({id, state, start: attempt.started, end, lane: 0});
            }
        };
        for (const trial of trials.byId.filter(Boolean)) {
            trial.earlier_attempts?.forEach(earlier =>
                                                add(trial.id, earlier, "earlier", earlier.ended));
            add(trial.id, trial, trial.state,
                isActive(trial) && isRunning ? Infinity : trial.ended);
        }
        return [...places]
            .sort(([a], [b]) => a.localeCompare(b, "en", {numeric: true}))
            .map(([place, bars]) => ({place, bars, lanes: pack(bars)}));
    });
}
