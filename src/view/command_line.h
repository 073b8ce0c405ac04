/* Commands for people to type. */
#pragma once

#include "store/reader.h"

/* Runs a trial again: in the current folder if `is_for_here`, and else in any. It is safe to print
 * and to copy: its only control characters are tabs and newlines. The caller frees it. */
char *command_line_of(const Experiment *experiment, const TrialRecord *record, bool is_for_here);
/* `besom VERB NAME`, quoted for a shell. Without the name it might reach another experiment. The
 * caller frees it. */
char *command_line_besom(const char *verb, const char *name);
