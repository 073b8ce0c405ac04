// A trial's output, followed while it runs.
import {h, setText} from "../base/dom.js";
import {sleep, whenVisible} from "../base/pace.js";
import {isActive} from "../data/dimensions.js";
import {Screen} from "../data/screen.js";

const REST_MS = 400;

export function logView(feed, id) {
    const screen = new Screen(), text = h("pre.log", {tabindex: 0, "aria-label": "Log"}),
          note = h("span.note");
    let isClosed = false, cursor = null, isCut = false, readFor = null;

    /** Returns whether there was more. */
    async function read() {
        const reply = await feed.get(`trials/${id}/log`, cursor !== null && {cursor});
        const isAtEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 24;
        cursor = reply.cursor;
        screen.write(reply.text);
        isCut = isCut || reply.skipped || screen.isCut;
        setText(note, isCut ? "only the end; besom logs has it all" : "");
        setText(text, screen.text);
        if (isAtEnd)
            text.scrollTop = text.scrollHeight;
        return reply.text !== "";
    }

    async function follow() {
        while (!isClosed) {
            const trial = feed.trials?.byId[id];
            try {
                // Once it has ended, it is read until nothing more comes.
                if (trial && (trial !== readFor || (isActive(trial) && feed.isRunning)) &&
                    !await read())
                    readFor = trial;
            } catch (error) {
                setText(note, error.message);
            }
            await sleep(REST_MS);
            await whenVisible();
        }
    }

    follow();
    return {text, note, close: () => isClosed = true};
}
