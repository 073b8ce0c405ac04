/* Carries out a Halt in a slot: watches the attempt's checkpoint folder, and has the keeper stop
 * the command at a moment when no save is under way. */
#pragma once

#include "backends/local/pipes.h"
#include "backends/saves.h"
#include "keeper/keeper.h"

typedef struct {
    Keeper *keeper;
    Pipes *pipes;
    /* What the command's processes descend from; 0 while they are out of reach, in a container. */
    pid_t root;

    char *folder; /* NULL when the attempt has no checkpoints, and every halt is at once */
    Saves saves;
    guint64 reports; /* of the objective, when `saves` was last told */
    double rested_s; /* no listing before this, so that a huge folder cannot take all the time */
    guint open_since_report; /* since when some file has always been open; G_MAXUINT if none is */

    bool is_waiting, has_stopped;
    Halt halt;
    double wait_until_s, judged_s;
    bool was_whole, was_frozen; /* when the command was told to end */
} Halter;

/* Before the command starts. Forgets any earlier halt. `trial_folder` is NULL without checkpoints.
 */
void halter_begin(Halter *halter, const char *trial_folder);
/* Adds to `outcome` what is known of the checkpoint. */
void halter_end(Halter *halter, Outcome *outcome);

/* A HALT_BETWEEN_SAVES waits for at most `wait_s`. A later call can only hasten the end. */
void halter_ask(Halter *halter, Halt halt, double wait_s);
/* Call it after each read of the pipes, and at halter_deadline_s. */
void halter_tend(Halter *halter);
double halter_deadline_s(const Halter *halter);
