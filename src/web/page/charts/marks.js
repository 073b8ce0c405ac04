// Dots and lines on a canvas.
import {rgb} from "d3-color";

const ROUND_DOTS_MAX = 1500;
const scratch = document.createElement("canvas");

/** Dots are gathered first, since how they are best drawn depends on how many there are. */
export class Dots {
    constructor(most) {
        this.ids = new Uint32Array(most);
        this.xs = new Float32Array(most);
        this.ys = new Float32Array(most);
        this.inks = new Uint8Array(most);
        this.length = 0;
    }

    /** `ink` is an index into the palette. Later dots cover earlier ones. */
    add(id, x, y, ink) {
        if (Number.isNaN(x + y))
            return;
        const i = this.length++;
        this.ids[i] = id;
        this.xs[i] = x;
        this.ys[i] = y;
        this.inks[i] = ink;
    }

    draw(context, palette) {
        if (this.length > ROUND_DOTS_MAX) {
            this.drawAsPixels(context, palette);
            return;
        }
        const radius = this.length < 40 ? 4 : this.length < 250 ? 3 : 2.2;
        context.globalAlpha = 0.85;
        for (let i = 0; i < this.length; i++)
            disc(context, this.xs[i], this.ys[i], radius, palette[this.inks[i]]);
        context.globalAlpha = 1;
    }

    /** A hundred times quicker than paths, so that no dot has to be left out. */
    drawAsPixels(context, palette) {
        const {width, height} = context.canvas, ratio = context.getTransform().a;
        const image = context.createImageData(width, height);
        const pixels = new Uint32Array(image.data.buffer);
        const bytes = palette.map(colour => rgb(colour)).flatMap(({r, g, b}) => [r, g, b, 220]);
        const inks = new Uint32Array(Uint8Array.from(bytes).buffer);
        const side = Math.max(1, Math.round(ratio * (this.length > 30000 ? 1.4 : 2)));
        for (let i = 0; i < this.length; i++) {
            const left = Math.round(this.xs[i] * ratio - side / 2);
            const top = Math.round(this.ys[i] * ratio - side / 2);
            for (let row = top; row < top + side; row++) {
                for (let column = left; column < left + side; column++)
                    pixels[row * width + column] = inks[this.inks[i]];
            }
        }
        // By way of another canvas, since pixels that are put replace what is there.
        Object.assign(scratch, {width, height}).getContext("2d").putImageData(image, 0, 0);
        context.drawImage(scratch, 0, 0, width / ratio, height / ratio);
    }

    /** @returns {{id, points}|null} the dot within reach of a place */
    nearest(x, y) {
        let found = -1, least = 14 ** 2;
        for (let i = 0; i < this.length; i++) {
            const distance = (this.xs[i] - x) ** 2 + (this.ys[i] - y) ** 2;
            if (distance <= least) {
                least = distance;
                found = i;
            }
        }
        return found < 0 ? null : this.at(found);
    }

    find(id) {
        const i = id ? this.ids.indexOf(id) : -1;
        return i < 0 ? null : this.at(i);
    }

    at(i) {
        return {id: this.ids[i], points: [[this.xs[i], this.ys[i]]]};
    }
}

export function disc(context, x, y, radius, colour) {
    context.fillStyle = colour;
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
}

export function stroke(context, points, colour, width, alpha = 1) {
    Object.assign(context, {strokeStyle: colour, lineWidth: width, globalAlpha: alpha});
    context.beginPath();
    for (const [x, y] of points)
        context.lineTo(x, y);
    context.stroke();
    if (points.length === 1)
        disc(context, ...points[0], width + 1, colour);
    context.globalAlpha = 1;
}

/** The corners of a line that holds each point's height until the next, and then until `right`. */
export function staircase(points, right) {
    return points.flatMap(([x, y], i) => [[x, y], [points[i + 1]?.[0] ?? right, y]]);
}

/** Of `lines`, whose points go from left to right, the one within reach of a place. */
export function nearestLine(lines, x, y) {
    let found = null, least = 10;
    for (const line of lines) {
        const after = line.points.findIndex(point => point[0] >= x);
        const [x0, y0] = line.points.at(after < 0 ? -1 : Math.max(0, after - 1));
        const [x1, y1] = line.points.at(after);
        const distance = x0 === x1 ? Math.hypot(x - x0, y - y0)
                                   : Math.abs(y0 + (y1 - y0) * (x - x0) / (x1 - x0) - y);
        if (distance <= least) {
            least = distance;
            found = line;
        }
    }
    return found;
}
