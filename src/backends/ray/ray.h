/* The driver for Ray, through its Jobs API. */
#pragma once

#include "backends/remote/engine.h"

Engine *ray_engine_new(const EngineSetup *setup, GError **error);
