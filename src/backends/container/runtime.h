/* Docker or Podman, through its own command. Every call blocks, and none may be made while a loop
 * of this process heeds signals. */
#pragma once

#include "spec/spec.h"

#define RUNTIME_LABEL "besom.experiment" /* its value is the experiment's uid */

typedef struct {
    char *program; /* a path */
    bool is_podman;
    char *image;
    char **options; /* for `create`: those that all trials have in common, the user's last */
} Runtime;

/* Finds a runtime that works and sees to it that it has the image, showing any pull on standard
 * error. `memory` is the machine's, in bytes. */
Runtime *runtime_open(const Spec *spec, gint64 memory, GError **error);
Runtime *runtime_copy(const Runtime *runtime);
void runtime_free(Runtime *runtime);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runtime, runtime_free)

typedef struct {
    const char *const *words;     /* after the program */
    const char *const *variables; /* "NAME=value"; or NULL */
    double extra_s;               /* that it may take, beyond what a healthy runtime needs */
    /* Once this is readable, it gets only a few more seconds. 0 for none. */
    int hurry_fd;
} RuntimeCall;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns what it printed, which the caller frees; or NULL, with its own words as the error. */
char *runtime_call(const char *program, RuntimeCall call, GError **error);
/* The names of an experiment's containers, in any state. Free them with g_strfreev. */
char **runtime_list(const char *program, const char *uid, int hurry_fd, GError **error);
