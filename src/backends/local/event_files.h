/* Follows the TensorBoard event files that one attempt writes on this machine. */
#pragma once

#include "backends/output.h"

typedef struct EventFiles EventFiles;

/* Before the command starts: files that are there already are not its own. NULL if the launch names
 * no folder for them. */
EventFiles *event_files_begin(const Launch *launch, Output *output);
/* The steady time at which event_files_tend is due; INFINITY for NULL. */
double event_files_deadline_s(const EventFiles *files);
/* `leader` is the command's process, or 0. `files` may be NULL. */
void event_files_tend(EventFiles *files, pid_t leader);
/* Reads what is left, and frees them. `files` may be NULL. */
void event_files_end(EventFiles *files);
