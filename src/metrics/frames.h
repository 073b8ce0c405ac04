/* Cuts one stream's bytes into frames: the lines, and the drawings of a progress bar, that a
 * terminal would show. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    LINE_BYTES_MAX = 64 * 1024, /* a longer line comes in pieces */
    PIECE_MARGIN_BYTES = 1024,  /* more than any name or value, so that none is cut */
};

typedef enum {
    FRAME_LINE,    /* an ordinary line, or a piece of one */
    FRAME_PASSING, /* the cursor went back, to draw over it */
    FRAME_CLOSING, /* drawn over another, and then left by a newline */
    FRAME_BELOW,   /* the cursor went up from it, so the row above is still live; may be empty */
} FrameKind;

typedef struct {
    FrameKind kind;
    const char *text, *end; /* no escape codes, no control bytes but tabs, and a NUL at `end` */
    const char *from, *to;  /* its own part; the rest is margin, shared with the adjoining pieces */
} Frame;

typedef void (*FrameFunc)(const Frame *frame, void *data);

typedef enum { ESCAPE_NONE, ESCAPE_BEGUN, ESCAPE_SEQUENCE, ESCAPE_STRING } Escape;

typedef struct {
    FrameFunc take;
    void *data;
    Escape escape;
    bool returned; /* the cursor went back: more text starts a new frame */
    bool drawn;    /* this row shows an earlier frame */
    size_t from, size;
    char *text;  /* grows with the lines, since thousands of jobs may each have one */
    size_t room; /* without the NUL */
} Frames;

/* For one that is all zeros, or was started before. */
void frames_start(Frames *frames, FrameFunc take, void *data);
void frames_clear(Frames *frames);
void frames_feed(Frames *frames, const char *bytes, size_t size);
void frames_finish(Frames *frames);
