// What the browser keeps between visits. Where it refuses to, the page does without.

export function recall(key) {
    try {
        return localStorage.getItem(`besom:${key}`);
    } catch {
        return null;
    }
}

export function remember(key, value) {
    try {
        localStorage.setItem(`besom:${key}`, value);
    } catch {
        // it holds for this visit alone
    }
}
