/* The messages between the tuner and a keeper. Both ends are the same binary, so values travel as
 * they lie in memory. What is taken from a message borrows from it, until the next is received. */
#pragma once

#include "backends/backend.h"
#include "metrics/reader.h"

typedef enum {
    MESSAGE_SETUP, /* to the slot, first */
    MESSAGE_START,
    MESSAGE_STOP,
    MESSAGE_DISMISS,
    MESSAGE_REPORT, /* to the tuner */
    MESSAGE_ENDED,
    MESSAGE_LEFT, /* MESSAGE_FAILED may come too */

    /* For containers, as are MESSAGE_STARTED and MESSAGE_REMARK. */
    MESSAGE_SWEEP, /* to the slot: remove what dead keepers left; MESSAGE_SWEPT answers */
    MESSAGE_SWEPT,
    MESSAGE_MOVED,

    /* Between the tuner and a broker. */
    MESSAGE_ABOUT, /* the trial that the next message concerns */
    MESSAGE_BEGIN,
    MESSAGE_CHANGED, /* a note whose text is the spec, as `besom set` has left it */
    MESSAGE_STARTED,
    MESSAGE_PLACED, /* a Note: the node's name */
    MESSAGE_WAITING,
    MESSAGE_REMARK,
    MESSAGE_FAILED,
    MESSAGE_STATED,
    MESSAGE_DESCRIBED, /* a note whose text is the holdings */
} MessageKind;

typedef struct {
    guint number;
    const char *text; /* or NULL */
} Note;

typedef struct {
    int fd;
    GByteArray *outbox, *inbox;
    GArray *fds_to_send, *received_fds; /* int */
    guint cursor;                       /* in the message that is being read */
    guint next_at;                      /* where the message after it starts */
} Wire;

typedef struct {
    double grace_s;
    bool has_checkpoints;
    const char *counter, *uid;
    const char *preload; /* the modules, with commas between; or NULL */
    Runtime runtime;     /* its program is NULL without containers */
    guint n_wanted;
    MetricWanted wanted[OBJECTIVES_MAX];
} SlotSetup;

/* Takes over `fd`. */
void wire_open(Wire *wire, int fd);
void wire_close(Wire *wire);

void wire_put_setup(Wire *wire, const BackendSetup *backend);
void wire_put_start(Wire *wire, const Launch *launch);
void wire_put_stop(Wire *wire, Halt halt);
void wire_put_report(Wire *wire, const Report *report, guint n_readings);
void wire_put_ended(Wire *wire, const Outcome *outcome);
void wire_put_note(Wire *wire, MessageKind kind, Note note);
void wire_put_statement(Wire *wire, const Statement *statement);
/* A message that is only its kind. */
void wire_put_bare(Wire *wire, MessageKind kind);
/* Sends all that was put. If the other end is gone, wire_receive will tell. */
void wire_flush(Wire *wire);

/* Reads what has arrived. False when the other end is gone. */
bool wire_receive(Wire *wire);
/* Moves to the next whole message, which the matching wire_take then reads. */
bool wire_next(Wire *wire, MessageKind *kind);

/* The caller frees the array of the runtime's options, but not its strings. */
SlotSetup wire_take_setup(Wire *wire);
/* The caller frees the three arrays, but not their strings. The wire keeps the locks, which stay
 * open until wire_close_locks. */
Launch wire_take_start(Wire *wire);
void wire_close_locks(Wire *wire);
Note wire_take_note(Wire *wire);
Statement wire_take_statement(Wire *wire);
Halt wire_take_stop(Wire *wire);
Report wire_take_report(Wire *wire, guint n_readings);
Outcome wire_take_ended(Wire *wire);
