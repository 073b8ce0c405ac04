/* A collection of objects: listed page by page, and then watched from that list's version.
 *
 * However a watch ends (by its time, a broken connection, or "410 Gone" because its version is too
 * old), it just stops being live, and its owner lists again. */
#pragma once

#include "backends/kubernetes/api.h"

typedef struct {
    Api *api;
    char *path; /* ends with '?' or '&'; freed by watch_clear */
    bool only_lists;
    void (*on_object)(void *data, const json_t *object, bool is_deleted);
    /* `trouble` is NULL when every object of the list has been given. */
    void (*on_listed)(void *data, const char *trouble);
    /* The user may not list or watch these. Comes before any `on_listed`. */
    void (*on_forbidden)(void *data, const char *trouble);
    void *data;

    ApiCall *listing, *following;
    GString *line;
} Watch;

void watch_begin(Watch *watch);
void watch_clear(Watch *watch);

static inline bool watch_is_live(const Watch *watch)
{
    return watch->following;
}
