import {h} from "../base/dom.js";
import {get, setToken} from "../data/api.js";

import {empty} from "./parts.js";

/** Asks for the token, when the server refuses the one that the page has. */
export function tokenView() {
    const input = h("input", {
        type: "password",
        "aria-label": "Link or token",
        placeholder: "Link or token",
        required: ""
    });
    const complaint = h("p.error", {role: "alert"});
    const check = () => get("api/experiments");
    const onsubmit = event => {
        event.preventDefault();
        setToken(/token=([^&#\s]+)/.exec(input.value)?.[1] ?? input.value.trim());
        check().catch(error => complaint.textContent =
                          error.status === 401 ? "That is not the token." : error.message);
    };
    // Opening the new link in another tab brings the token here too.
    const onStorage = () => check().catch(() => {});
    addEventListener("storage", onStorage);
    const element = empty("This page needs its token",
                          h("p", "Open the link that ", h("code", "besom ui"),
                            " printed when it last started, or paste it here."),
                          h("form.row", {onsubmit}, input, h("button.primary", "Open")), complaint);
    return {
        element,
        update() {},
        isWhole: () => true,
        close: () => removeEventListener("storage", onStorage)
    };
}
