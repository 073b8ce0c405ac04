/* Gives a reader the scalars of a trial's TensorBoard event files, each with its name and its step.
 * No I/O. */
#pragma once

#include "metrics/events.h"
#include "metrics/reader.h"

typedef struct Board Board;
typedef struct BoardFile BoardFile;

/* From now on, what the trial prints no longer counts. */
Board *board_new(MetricReader *reader);
void board_free(Board *board);

/* `folder` is the last part of the file's own folder; "" for the top one. The board owns it. */
BoardFile *board_add_file(Board *board, const char *folder);
/* To be fed the file's bytes. */
Events *board_file_events(BoardFile *file);
/* A step's scalars are held, since its epoch may follow them. This lets them count. */
void board_file_release(BoardFile *file);
