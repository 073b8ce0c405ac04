/* What the commands that talk to a running tuner share. */
#pragma once

#include "base/fields.h"
#include "cli/command.h"

#include <jansson.h>

typedef struct {
    char *folder;
    const char *name;
    Driver driver;
} Tuner;

/* The running experiment of that name or, when `name` is NULL, the only one that runs. */
Tuner *tuner_find(const char *name, GError **error);
void tuner_free(Tuner *tuner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tuner, tuner_free)

bool tuner_any_runs(void);

/* A request about one trial or, for 0, about the run. */
json_t *request_about(const char *verb, guint trial);

/* Adds one KEY=VALUE to `pairs`. */
typedef bool PairReader(json_t *pairs, const char *key, const char *value, GError **error);
/* The object that the arguments `[NAME] KEY=VALUE...` make. `name` is NULL if it is left out. */
json_t *call_read_pairs(const Call *call, const char *example, PairReader *read, const char **name,
                        GError **error);

/* Takes `request`; see runner/requests.h. */
json_t *tuner_ask(const Tuner *tuner, json_t *request, GError **error);
/* Pauses for a moment, and tells whether that same tuner is still there. */
bool tuner_is_still_running(const Tuner *tuner);

/* Each item of `array` on a line of its own. */
void json_print_lines(const json_t *array);
