// What the page shows, kept in the address's hash so that a link brings back its view.
import {repaintNow} from "./pace.js";

// Browsers refuse an address that is rewritten too often, as dragging a brush would.
const REWRITE_DELAY_MS = 150;

let state = new URLSearchParams(location.hash.slice(1));
let rewriting = 0;

addEventListener("hashchange", () => {
    clearTimeout(rewriting);
    state = new URLSearchParams(location.hash.slice(1));
    repaintNow();
});

function rewrite() {
    history.replaceState(null, "", `#${state}`);
}

function changed(changes) {
    const next = new URLSearchParams(state);
    for (const [key, value] of Object.entries(changes)) {
        if (value == null || value === "")
            next.delete(key);
        else
            next.set(key, value);
    }
    return next;
}

export const route = {
    get: key => state.get(key),
    entries: () => [...state],

    /** The address of this view with `changes`, where null removes a key. */
    link: changes => `#${changed(changes)}`,

    /** The address of an experiment's first view. */
    linkTo: experiment => `#${new URLSearchParams({experiment})}`,

    /** Moves on, so that the browser's Back returns here. */
    go(changes) {
        clearTimeout(rewriting);
        rewrite();
        location.hash = route.link(changes);
    },

    /** Changes the view where it stands. */
    adjust(changes) {
        state = changed(changes);
        clearTimeout(rewriting);
        const {hash} = location; // if a link changes it first, the link wins
        rewriting = setTimeout(() => location.hash === hash && rewrite(), REWRITE_DELAY_MS);
        repaintNow();
    },
};
