/* A crash loses a trial's last reports, but not the checkpoint that came with them, so no later
 * attempt would print them again. They are still in its log. */
#pragma once

#include "trial/course.h"
#include "trial/record.h"

/* Adds them to `course`, which is as stored. If there were any, `record` is made to wait and gets
 * the metrics that are returned, which the caller frees; else this returns NULL. */
char *recovery_read_log(const Spec *spec, const char *folder, TrialRecord *record, Course *course);
