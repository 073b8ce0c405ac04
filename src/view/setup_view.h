/* An experiment's JSON object with how it was set up: its parameters, settings and file. */
#pragma once

#include "store/reader.h"

bool setup_view_experiment(GString *out, const Experiment *experiment, GError **error);
/* With its parameters, but nothing about its command or the machine that it runs on. */
bool setup_view_public(GString *out, const Experiment *experiment, GError **error);
