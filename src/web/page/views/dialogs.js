// Questions to the user, and word of what came of them.
import {h} from "../base/dom.js";

import {commandLine, prose} from "./parts.js";

const TOAST_MS = 6000;

export const toasts = h("div.toasts", {role: "status"});

export function toast(text, isError = false) {
    const element = toasts.appendChild(h(isError ? "p.toast.error" : "p.toast", prose(text)));
    setTimeout(() => element.remove(), isError ? 2 * TOAST_MS : TOAST_MS);
}

function openDialog(title, content, buttons, onsubmit) {
    const dismiss = h("button", {type: "button", onclick: () => dialog.close()},
                      buttons.length ? "Cancel" : "Close");
    const dialog = h("dialog", {"aria-label": title, onclose: () => dialog.remove()},
                     h("form", {onsubmit}, h("h2", title), content, h("footer", dismiss, buttons)));
    document.body.append(dialog);
    dialog.showModal();
    return dialog;
}

/**
 * Asks, and on a yes awaits `act`, which returns what to say of it. If that throws, the dialog
 * stays, with the reason.
 */
export function ask({title, content, verb, isGrave, act}) {
    const complaint = h("p.error", {role: "alert"});
    const submit = h(isGrave ? "button.grave" : "button.primary", verb);
    const dialog = openDialog(title, [content, complaint], [submit], async event => {
        event.preventDefault();
        submit.disabled = true;
        try {
            toast(await act());
            dialog.close();
        } catch (error) {
            complaint.replaceChildren(...prose(error.message));
        }
        submit.disabled = false;
    });
}

/** For what the page cannot do itself: shows what `command()` returns, as `content` is edited. */
export function showCommand({title, content, command}) {
    const line = h("div", commandLine(command()));
    const why =
        h("p", "The experiment is not running, and this page starts no program. In a terminal:");
    openDialog(title, [content, why, line], [], event => event.preventDefault())
        .addEventListener("input", () => line.replaceChildren(commandLine(command())));
}
