// The server's API, or in a report the replies that the document carries.
import {recall, remember} from "../base/memory.js";
import {repaintNow} from "../base/pace.js";

const PATIENCE_MS = 30000;
const embedded = document.getElementById("report");
const replies = embedded && new Map(Object.entries(JSON.parse(embedded.textContent))
                                        .map(([path, reply]) => [decodeURIComponent(path), reply]));

export const isReport = Boolean(embedded);

/** `state` is "connected", "lost" or "refused", by the last request. */
export const connection = {
    state: "connected"
};

const TOKEN_KEY = `token:${location.pathname}`;
let token = recall(TOKEN_KEY);

export function setToken(value) {
    token = value;
    remember(TOKEN_KEY, value);
}

/** Takes the token out of the address, where it would be seen and shared along with a view. */
export function takeToken() {
    const given = new URLSearchParams(location.search).get("token");
    if (given === null)
        return;
    setToken(given);
    history.replaceState(null, "", location.pathname + location.hash);
}

// A new link opened in one tab lets the others in too.
addEventListener("storage", () => token = recall(TOKEN_KEY) ?? token);

export function pathOf(experimentName) {
    return `api/experiments/${encodeURIComponent(experimentName)}`;
}

function setConnection(state) {
    if (connection.state !== state)
        repaintNow();
    connection.state = state;
}

function failure(message, status) {
    return Object.assign(new Error(message), {status});
}

async function request(path, {headers, ...options}) {
    let response, reply;
    try {
        response = await fetch(path, {
            ...options,
            headers: {...headers, Authorization: `Bearer ${encodeURIComponent(token ?? "")}`},
            cache: "no-store", // else the browser holds back a request that another tab has open
            signal: AbortSignal.timeout(PATIENCE_MS),
        });
        reply = await response.json();
    } catch {
        if (response?.status === 413)
            throw failure("that is more than the server takes in one request", 413);
        setConnection("lost");
        throw failure("the server does not answer; is `besom ui` still running?", 0);
    }
    setConnection(response.status === 401 ? "refused" : "connected");
    if (!response.ok)
        throw failure(reply.error, response.status);
    return reply;
}

/** Rejects with an Error that has the reply's `status`, or 0 if there was none. */
export async function get(path, query) {
    if (!isReport)
        return request(query ? `${path}?${new URLSearchParams(query)}` : path, {});
    const reply = replies.get(decodeURIComponent(path));
    if (!reply)
        throw failure("this report does not hold that", 404);
    return reply;
}

export function post(path, body) {
    const headers = {"Content-Type": "application/json"};
    return request(path, {method: "POST", headers, body: JSON.stringify(body)});
}
