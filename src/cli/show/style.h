/* Text on a terminal. Colours are empty strings off one, and under NO_COLOR. */
#pragma once

#include "trial/record.h"

#include <stdio.h>

typedef struct {
    const char *strong, *faint, *good, *bad, *warning, *accent, *off;
} Style;

const Style *style_for(FILE *stream);
const Style *style_plain(void);
/* Whether `stream` is a terminal that can move its cursor. */
bool style_is_terminal(FILE *stream);
const char *style_of_state(const Style *style, TrialState state);

/* Prints a line with no colours, whose parts may be anyone's text. It adds the newline. */
void style_print_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The columns that UTF-8 `text` takes; colours take none. */
size_t style_width(const char *text);
/* Appends as much of `text` as fits in `columns`, and all its colours. */
void style_put_clipped(GString *out, const char *text, size_t columns);
