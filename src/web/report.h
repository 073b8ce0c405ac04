/* An experiment's results as one HTML file: the page, with the replies that it would ask for. */
#pragma once

#include "store/reader.h"

/* It is made to be sent to others, so it has no logs, commands, folders or experiment file. */
GBytes *report_make(const Experiment *experiment, GError **error);
/* Whether these are the bytes of one. */
bool report_is_one(const char *bytes, size_t size);
