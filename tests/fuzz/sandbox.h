/* Keeps targets to their own folder and off the network, and gives them a clock that never waits.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

/* While shut, fopen, openat and g_file_get_contents find nothing outside the current folder. For a
 * file of the kernel's they get the one of its last name there. Making a socket always aborts. */
void sandbox_shut(bool is_shut);

/* Runs all that is due, then moves the steady clock on. */
void sandbox_pass_time(struct event_base *loop, double seconds);
/* Sets the date back to 2030-01-01T00:00:00Z, so that an input always does the same. */
void sandbox_reset_date(void);
