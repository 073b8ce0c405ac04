/* Runs a program on a loop, without blocking it. The program gets a session of its own and default
 * signal dispositions. While an errand lasts, no other loop of the process may heed signals. */
#pragma once

#include <event2/event.h>
#include <glib.h>

typedef struct Errand Errand;

typedef struct {
    const char *const *argv;      /* the program is looked for on this process's PATH */
    const char *const *variables; /* "NAME=value" sets one, "NAME" removes one; or NULL */
    const char *input;            /* all of its standard input; or NULL */
    size_t input_size;
    double timeout_s; /* after which its process group is killed */
} ErrandOrder;

typedef enum {
    ERRAND_EXITED,
    ERRAND_UNSTARTED, /* `status` is an errno value */
    ERRAND_KILLED,    /* by the signal `status`: it crashed, took too long or printed over 64 MB */
} ErrandEnd;

/* It lasts for the callback, which may cut `out` up in place. */
typedef struct {
    ErrandEnd end;
    int status;
    char *out, *err; /* never NULL, and terminated */
    size_t out_size;
    /* NULL if it exited with 0. Otherwise one printable line for people: its standard error if it
     * exited and wrote any, or else such as "sbatch did not answer within 60 s". */
    const char *trouble;
} ErrandResult;

typedef void ErrandDone(void *data, const ErrandResult *result);

/* Calls `done` once, from the loop and never from within this call. By then the errand is gone. */
Errand *errand_start(struct event_base *loop, const ErrandOrder *order, ErrandDone *done,
                     void *data);
/* Kills its process group, and `done` is not called. Accepts NULL. */
void errand_cancel(Errand *errand);
