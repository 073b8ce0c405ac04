/* Each attempt is a bare Pod. A Job would hide a quota's refusal, count the time in the queue
 * against its deadline, and start a second pod by itself. */
#pragma once

#include "backends/remote/engine.h"

Engine *kubernetes_engine_new(const EngineSetup *setup, GError **error);
