/* How an experiment stands as a whole. */
#pragma once

typedef enum {
    RUN_RUNNING,
    RUN_FINISHED,
    RUN_STOPPED,
    RUN_INTERRUPTED,
    RUN_FAILED,
    RUN_CRASHED, /* never stored: it is stored as running, but no tuner is alive */
    RUN_STATE_COUNT,
} RunState;

static inline const char *run_state_name(RunState state)
{
    static const char *const names[RUN_STATE_COUNT] = {"running",     "finished", "stopped",
                                                       "interrupted", "failed",   "crashed"};
    return names[state];
}
