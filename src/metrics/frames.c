#include "metrics/frames.h"

#include <string.h>

enum { ESC = 0x1b, CAPACITY = LINE_BYTES_MAX + PIECE_MARGIN_BYTES };

void frames_start(Frames *frames, FrameFunc take, void *data)
{
    *frames = (Frames){take, data, .text = frames->text ? frames->text : g_malloc(1),
                       .room = frames->room};
}

void frames_clear(Frames *frames)
{
    g_free(frames->text);
}

static void hand_over(Frames *frames, FrameKind kind, size_t to)
{
    char *text = frames->text;
    text[frames->size] = '\0';
    frames->take(&(Frame){kind, text, text + frames->size, text + frames->from, text + to},
                 frames->data);
}

static void end_frame(Frames *frames, FrameKind kind)
{
    size_t indent = 0;
    while (indent < frames->size && frames->text[indent] == ' ')
        indent++;
    bool blank = indent == frames->size;
    if (!blank || kind == FRAME_BELOW)
        hand_over(frames, kind, frames->size);
    frames->drawn = kind == FRAME_PASSING && !blank;
    frames->returned = false;
    frames->from = frames->size = 0;
}

static void end_line(Frames *frames)
{
    end_frame(frames, frames->drawn ? FRAME_CLOSING : FRAME_LINE);
}

static void end_piece(Frames *frames)
{
    hand_over(frames, FRAME_LINE, LINE_BYTES_MAX);
    frames->from = PIECE_MARGIN_BYTES;
    frames->size = 2 * PIECE_MARGIN_BYTES;
    memcpy(frames->text, frames->text + CAPACITY - frames->size, frames->size);
}

static void put_text(Frames *frames, const char *text, size_t size)
{
    if (frames->returned)
        end_frame(frames, FRAME_PASSING);
    while (size > 0) {
        if (frames->size == CAPACITY)
            end_piece(frames);
        size_t part = MIN(size, CAPACITY - frames->size);
        if (frames->size + part > frames->room) {
            frames->room = MIN(2 * (frames->size + part), CAPACITY);
            frames->text = g_realloc(frames->text, frames->room + 1);
        }
        memcpy(frames->text + frames->size, text, part);
        frames->size += part;
        text += part;
        size -= part;
    }
}

/* The frame is kept for now: a newline may follow, which makes it an ordinary line. */
static void put_return(Frames *frames)
{
    frames->returned = frames->size > 0;
}

static void put_control(Frames *frames, char byte)
{
    bool ends_string = frames->escape == ESCAPE_STRING && byte == '\a';
    frames->escape = byte == ESC ? ESCAPE_BEGUN : ESCAPE_NONE;
    if (byte == '\n')
        end_line(frames);
    else if (byte == '\r' || byte == '\b')
        put_return(frames);
    else if (byte != ESC && !ends_string)
        put_text(frames, "\t", 1);
}

/* ECMA-48: a sequence is ESC [, parameters and a final byte; a string runs from ESC ] to BEL. */
static void put_escaped(Frames *frames, guchar byte)
{
    if (frames->escape == ESCAPE_BEGUN && byte >= '0') {
        frames->escape = byte == '[' ? ESCAPE_SEQUENCE : byte == ']' ? ESCAPE_STRING : ESCAPE_NONE;
    } else if (frames->escape == ESCAPE_SEQUENCE && byte >= '@') {
        frames->escape = ESCAPE_NONE;
        if (byte == 'A' || byte == 'F')
            end_frame(frames, FRAME_BELOW);
        else if (byte == 'G' || byte == 'D')
            put_return(frames);
    }
}

/* Looks at eight bytes at a time: subtracting a space borrows from just those below it. */
static const char *find_control(const char *at, const char *end)
{
    const guint64 each = 0x0101010101010101;
    for (guint64 word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        word = GUINT64_FROM_LE(word);
        guint64 controls = (word - each * ' ') & ~word & each * 0x80;
        if (controls)
            return at + __builtin_ctzll(controls) / 8;
    }
    while (at < end && (guchar)*at >= ' ')
        at++;
    return at;
}

void frames_feed(Frames *frames, const char *bytes, size_t size)
{
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        if ((guchar)*at < ' ') {
            put_control(frames, *at++);
        } else if (frames->escape != ESCAPE_NONE) {
            put_escaped(frames, *at++);
        } else {
            const char *control = find_control(at, end);
            put_text(frames, at, control - at);
            at = control;
        }
    }
}

void frames_finish(Frames *frames)
{
    if (frames->size > 0)
        end_line(frames);
}
