/* The key `preload`, and the parts of a command that runs Python. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

/* `env A=1 python -u -m pkg --x=1`, in parts. Each list ends with NULL. */
typedef struct {
    char **assignments; /* A=1 */
    char **interpreter; /* env A=1 python -u */
    char **target;      /* -m pkg --x=1; the first is -m, -c, or -- before a script */
} PythonCommand;

/* Returns NULL, or the word that makes it no such command. Clear `parts` either way. */
const char *python_command_split(char *const *words, PythonCommand *parts);
void python_command_clear(PythonCommand *parts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PythonCommand, python_command_clear)

/* The rest is private to spec/. */
bool preload_read(Spec *spec, const Node *node, GError **error);
/* Refuses what cannot go with it. */
bool preload_check(const Spec *spec, GError **error);
