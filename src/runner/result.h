/* How a run ended, kept in its folder for a command that follows it from another machine. */
#pragma once

#include "runner/runner.h"

#define RESULT_NAME "ending.json"

/* `told` is how much the tuner has printed before its summary. */
void result_write(const char *folder, const RunResult *result, gint64 told);
/* False when there is none. */
bool result_read(const char *folder, RunResult *result, gint64 *told);
void result_forget(const char *folder);

int result_exit_status(const RunResult *result, bool has_score);
