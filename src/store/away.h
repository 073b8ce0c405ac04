/* What is known of a tuner that was sent to another machine, in the file `away`. The folder here is
 * then a copy, which outpost/ keeps fresh, and this stands in for the lock. */
#pragma once

#include "base/error.h"
#include "store/run_state.h"

#include <jansson.h>

typedef enum {
    AWAY_ALIVE,    /* or about to be, when it was last looked at */
    AWAY_ENDED,    /* and the store here is its last */
    AWAY_RECALLED, /* since then, a tuner here has taken over */
} AwayStage;

/* The texts but for the first three may be NULL. */
typedef struct {
    char *kind, *name; /* of the outpost, and of the job or machine */
    char *directory;   /* where `run` was typed */
    AwayStage stage;
    char *delay; /* why the tuner is not running yet */
    double heard_unix_s;

    int status;              /* the tuner's exit status; negative when it gave none */
    char *reason;            /* why it ended, if that was not as planned */
    RunState unstored_state; /* for a tuner that ended without storing its end */

    json_t *own; /* an object for the outpost's own use */
} Away;

Away *away_new(const char *kind, const char *directory);
/* NULL when there is none. */
Away *away_read(const char *folder);
/* A NULL `away` removes the file. */
bool away_write(const Away *away, const char *folder, GError **error);
void away_free(Away *away);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Away, away_free)
