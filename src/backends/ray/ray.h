/* The driver for Ray, through its Jobs API. */
#pragma once

#include "backends/remote/engine.h"
#include "fleet/supply.h"

enum { RAY_CODE_BYTES_MAX = 100 << 20 };

Engine *ray_engine_new(const EngineSetup *setup, GError **error);

/* How many trials with these needs a cluster could hold at its largest. Fails for none. */
guint ray_count_fitting(const Spec *spec, const Supply *supply, const Needs *needs, GError **error);
