/* What only a tuner on a cluster's head has, beside outpost/outpost.h. */
#pragma once

#include "outpost/cluster/site.h"
#include "spec/spec.h"
#include "store/away.h"

/* The spec's cluster, surveyed. A process has one, which lasts until its end. */
Site *tuner_site(const Spec *spec, GError **error);

/* The store that comes back names the head's "cluster" and "code". This is the user's own, or NULL.
 * The caller frees it. */
char *tuner_own_path(const Away *away, const char *key);

/* What this tuner has printed beyond `*at`, which moves on, and before its summary. The caller
 * frees it. */
char *tuner_read_progress(const char *folder, const Away *away, gint64 *at);
