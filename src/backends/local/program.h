/* Starts a Launch's command under a keeper, with its output going into pipes. */
#pragma once

#include "backends/local/pipes.h"
#include "keeper/keeper.h"

/* The last look-up in PATH. Start from zeros. */
typedef struct {
    char *name, *path;
} Program;

void program_clear(Program *program);

/* With outputs that are open already. False with errno set. */
bool program_run(Program *program, const Launch *launch, Keeper *keeper, CommandFds fds);
/* `input_fd`, unless it is -1, becomes the command's KEEPER_INPUT_FD, which BESOM_TRIALS_FD names.
 * False with errno set. */
bool program_launch(Program *program, const Launch *launch, Keeper *keeper, Pipes *pipes,
                    int input_fd);
