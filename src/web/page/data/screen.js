// Output as a terminal would leave it: colours dropped, and redrawn lines in their last state.

const LINES_MAX = 5000;
const PIECES = [
    /\x1b\[([0-?]*)[ -\/]*([@-~])/,        // a command, with its argument
    /\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/, // a title or a link's address
    /\x1b[ -\/]*[0-~]/,                    // any other escape
    /[\0-\x08\n-\x1f]/,                    // a control character but tab
    /[^\0-\x08\n-\x1f]+/,                  // text
];
const PIECE = new RegExp(PIECES.map(piece => piece.source).join("|"), "g");
const CUT_OFF_ESCAPE = /\x1b(\[[0-?]{0,40}|\][^\x07\x1b\n]{0,400})?$/;

export class Screen {
    constructor() {
        Object.assign(this, {lines: [""], row: 0, column: 0, held: "", isCut: false});
    }

    get text() {
        return this.lines.join("\n");
    }

    write(output) {
        const whole = this.held + output;
        this.held = CUT_OFF_ESCAPE.exec(whole.slice(-500))?.[0] ?? "";
        for (const [piece, argument, command] of whole.slice(0, whole.length - this.held.length)
                 .matchAll(PIECE)) {
            if (command)
                this.obey(command, parseInt(argument) || 0);
            else
                this.put(piece);
        }
        const excess = this.lines.length - LINES_MAX;
        if (excess > 0) {
            this.lines.splice(0, excess);
            this.row = Math.max(0, this.row - excess);
            this.isCut = true;
        }
    }

    put(piece) {
        const line = this.lines[this.row];
        if (piece === "\n") {
            this.column = 0;
            if (++this.row === this.lines.length)
                this.lines.push("");
        } else if (piece === "\r") {
            this.column = 0;
        } else if (piece === "\b") {
            this.column = Math.max(0, this.column - 1);
        } else if (piece[0] >= " " || piece[0] === "\t") {
            const before = line.slice(0, this.column).padEnd(this.column);
            this.column += piece.length;
            this.lines[this.row] = before + piece + line.slice(this.column);
        }
    }

    /** The few commands that progress bars use. */
    obey(command, argument) {
        if (command === "K" && argument !== 1)
            this.lines[this.row] = argument ? "" : this.lines[this.row].slice(0, this.column);
        else if (command === "A")
            this.row = Math.max(0, this.row - (argument || 1));
        else if (command === "B")
            this.row = Math.min(this.lines.length - 1, this.row + (argument || 1));
        else if (command === "G")
            this.column = Math.min(Math.max(0, argument - 1), 1000);
    }
}
