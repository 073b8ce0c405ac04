#include "backends/local/program.h"

#include "base/descriptors.h"

#include <string.h>
#include <unistd.h>

void program_clear(Program *program)
{
    g_free(program->name);
    g_free(program->path);
}

static const char *find(Program *program, const char *name)
{
    if (!program->path || strcmp(name, program->name) != 0) {
        program_clear(program);
        program->name = g_strdup(name);
        program->path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    }
    return program->path ? program->path : "";
}

static bool is_named_in(const char *variable, char *const *variables)
{
    for (; *variables; variables++)
        if (**variables == *variable &&
            strncmp(*variables, variable, strcspn(*variables, "=") + 1) == 0)
            return true;
    return false;
}

/* Borrows its strings. */
static char **environment_with(char **variables, bool has_input)
{
    char *none[] = {NULL};
    variables = variables ? variables : none;
    char *input[] = {has_input ? "BESOM_TRIALS_FD=" G_STRINGIFY(KEEPER_INPUT_FD) : NULL, NULL};
    char **merged = g_new(char *, g_strv_length(environ) + g_strv_length(variables) + 2);
    char **end = merged;
    for (char **inherited = environ; *inherited; inherited++)
        if (!is_named_in(*inherited, variables) && !is_named_in(*inherited, input))
            *end++ = *inherited;
    if (has_input)
        *end++ = *input;
    while ((*end++ = *variables++))
        continue;
    return merged;
}

bool program_run(Program *program, const Launch *launch, Keeper *keeper, CommandFds fds)
{
    g_autofree char **environment = environment_with(launch->variables, fds.input >= 0);
    return keeper_launch(keeper, find(program, launch->command[0]), launch->command, environment,
                         fds);
}

bool program_launch(Program *program, const Launch *launch, Keeper *keeper, Pipes *pipes,
                    int input_fd)
{
    int write_ends[STREAM_COUNT];
    bool is_open = pipes_open(pipes, write_ends);
    auto_fd out = write_ends[STREAM_OUT];
    auto_fd err = write_ends[STREAM_ERR];
    return is_open && program_run(program, launch, keeper, (CommandFds){out, err, input_fd});
}
