/* Standard error during a run: lines that stay, and under them a frame that is redrawn. A thread
 * does the writing, so a paused terminal or a full pipe never holds up the trials. */
#pragma once

#include <stdbool.h>

typedef struct Screen Screen;

Screen *screen_new(void);
/* Erases the frame, and waits until all lines are written. */
void screen_free(Screen *screen);

/* Whole lines. They are dropped, with a note, while too much is unwritten. */
void screen_print(Screen *screen, const char *lines);
/* Whole lines that fit the terminal; "" for no frame. */
void screen_frame(Screen *screen, const char *lines);
/* False when no frame should be drawn: off a terminal, or in a background job. */
bool screen_size(unsigned *columns, unsigned *rows);
