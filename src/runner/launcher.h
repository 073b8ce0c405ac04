/* Stands between the core and the back end, and deals with GPUs on the way: they are locked and
 * looked at afresh before an attempt starts, and looked at again before its failure is judged. */
#pragma once

#include "backends/backend.h"
#include "core/core.h"
#include "runner/capacity.h"

typedef struct Launcher Launcher;

/* The listener of `setup` hears of each attempt as it would from a back end. */
Launcher *launcher_new(const BackendSetup *setup, const Capacity *capacity);
/* Ends whatever still runs, and waits for that. */
void launcher_free(Launcher *launcher);

/* `start` is an ACTION_START, whose record lasts as long as the attempt. */
void launcher_start(Launcher *launcher, const Action *start);
void launcher_stop(Launcher *launcher, guint trial, Halt halt);
/* Once the core has seen the survey that holds it. */
void launcher_on_answer(Launcher *launcher, const Answer *answer);
/* Ends the attempts that wait for an answer, as if it were no. */
void launcher_give_up_on_answers(Launcher *launcher);
