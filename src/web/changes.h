/* What has changed in an experiment since a revision of its store. */
#pragma once

#include "store/reader.h"
#include "web/exchange.h"

enum { CHANGES_MAX = 20000 };

bool changes_read_since(Exchange *exchange, guint64 *since);
/* The reply of `changes`, with up to `most` trials. */
bool changes_put(GString *out, const Experiment *experiment, guint64 since, guint most,
                 GError **error);
