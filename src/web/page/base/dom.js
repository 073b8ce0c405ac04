// Builds and updates elements. Strings only ever become text nodes, so nothing is read as markup.

/**
 * @param {string} selector a tag with classes, as in "button.primary"
 * @param {...*} parts children, lists of them, or objects of attributes and `on...` listeners
 * @returns {HTMLElement}
 */
export function h(selector, ...parts) {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElement(tag);
    if (classes.length)
        element.className = classes.join(" ");
    for (const part of present(parts)) {
        if (typeof part !== "object" || part instanceof Node) {
            element.append(part);
            continue;
        }
        for (const [name, value] of Object.entries(part)) {
            if (name.startsWith("on"))
                element.addEventListener(name.slice(2), value);
            else
                setAttribute(element, name, value);
        }
    }
    return element;
}

function present(parts) {
    return parts.flat(Infinity).filter(part => part != null && part !== false);
}

/** Like `setText`, it leaves alone what is right already, which spares a layout. */
export function setAttribute(element, name, value) {
    if (value == null || value === false)
        element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value))
        element.setAttribute(name, value);
}

export function setText(element, text) {
    if (element.textContent !== text)
        element.textContent = text;
}

export function show(element, isShown) {
    setAttribute(element, "hidden", !isShown && "");
}

const filledFrom = new WeakMap();

/** Gives `element` the children that `build` returns, unless `facts` are as they were last time. */
export function fill(element, facts, build) {
    const key = JSON.stringify(facts);
    if (filledFrom.get(element) === key)
        return;
    filledFrom.set(element, key);
    element.replaceChildren(...present([build()]));
}
