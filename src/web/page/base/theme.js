// Light or dark, and the colours that canvases need as values.
import {interpolateYlGnBu} from "d3-scale-chromatic";

import {recall, remember} from "./memory.js";
import {repaintNow} from "./pace.js";

export const SHADES = 24;
/** Places in `theme.inks` after the shades. */
export const PRUNED_INK = SHADES, FAILED_INK = SHADES + 1, FADED_INK = SHADES + 2;
const NAMED = [
    "accent", "best", "faded", "faint-pruned", "card", "done", "pruned", "failed", "running",
    "cancelled"
];

/** The style sheet's colours by name, and `inks`, which begin with the best score's shade. */
export const theme = {
    name: "",
    colours: {},
    inks: []
};

const system = matchMedia("(prefers-color-scheme: dark)");
const systemName = () => system.matches ? "dark" : "light";

function apply(name) {
    document.documentElement.dataset.theme = theme.name = name;
    const style = getComputedStyle(document.documentElement);
    for (const colour of NAMED)
        theme.colours[colour] = style.getPropertyValue(`--${colour}`).trim();
    // In both themes, the better a score, the more it stands out from the ground.
    const shade = t => interpolateYlGnBu(name === "dark" ? 0.24 + 0.56 * t : 0.9 - 0.58 * t);
    const shades = Array.from({length: SHADES}, (_, i) => shade(i / (SHADES - 1)));
    theme.inks =
        [...shades, theme.colours["faint-pruned"], theme.colours.failed, theme.colours.faded];
    document.documentElement.style.setProperty("--shades", shades.join());
    repaintNow();
}

export function startTheme() {
    const follow = () => apply(recall("theme") || systemName());
    system.addEventListener("change", follow);
    follow();
}

/** Going back to the system's theme also goes back to following it. */
export function toggleTheme() {
    apply(theme.name === "dark" ? "light" : "dark");
    remember("theme", theme.name === systemName() ? "" : theme.name);
}
