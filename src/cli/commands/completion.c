#include "cli/command.h"

#include <stdio.h>

extern const char besom_bash[], besom_zsh[], besom_fish[];

static int completion(const Call *call, GError **error)
{
    const char *const scripts[][2] = {
        {"bash", besom_bash}, {"zsh", besom_zsh}, {"fish", besom_fish}};
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
        if (g_strcmp0(call_argument(call, 0), scripts[i][0]) == 0) {
            fputs(scripts[i][1], stdout);
            return 0;
        }
    error_set(error, ERROR_MISTAKE, "for which shell? Usage: besom completion %s",
              command_completion.usage);
    return ERROR_MISTAKE;
}

const Command command_completion = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "Print the script with which a shell completes besom's commands",
    .examples = "  source <(besom completion bash)    in ~/.bashrc\n"
                "  source <(besom completion zsh)     in ~/.zshrc, after compinit\n"
                "  besom completion fish | source     in ~/.config/fish/config.fish\n",
    .flags = (const Flag[]){{0}},
    .arguments_max = 1,
    .run = completion,
};
