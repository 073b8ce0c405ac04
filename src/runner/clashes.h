/* Notices when trials that run side by side rewrite the same file in the folder that they share.
 *
 * The kernel does not tell an ordinary user who wrote a file, so this is judged by when it was
 * written and what it is called. It is only advice: when it cannot watch, it stays quiet. */
#pragma once

#include "spec/spec.h"

#include <event2/event.h>

typedef struct Clashes Clashes;

/* Called once at most, with a path within the current folder. */
typedef void ClashFound(void *data, const char *path);

/* `home` is where experiments are kept, which is not watched. */
Clashes *clashes_watch(struct event_base *loop, const Spec *spec, const char *home,
                       ClashFound *found, void *data);
void clashes_free(Clashes *clashes);

/* Both accept NULL for `clashes`. */
void clashes_on_started(Clashes *clashes, guint trial);
void clashes_on_ended(Clashes *clashes, guint trial);
