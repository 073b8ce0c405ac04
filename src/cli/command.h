/* What a subcommand is, and how it was called. */
#pragma once

#include "spec/spec.h"
#include "store/reader.h"

typedef SpecFlag Flag;

typedef struct {
    GPtrArray *arguments;     /* the words that are not flags */
    GHashTable *flags;        /* the command's own: name to value, "" for one that takes none */
    GArray *settings;         /* SpecSetting, for the flags that set keys of the experiment */
    const char *const *words; /* after `--`; or NULL */
} Call;

typedef struct {
    const char *name;
    const char *usage;
    const char *summary;
    const char *examples;
    const Flag *flags; /* the last has a NULL name */
    guint arguments_max;
    bool defines_experiment;     /* it takes every spec flag, and a command after `--` */
    const char *const *settings; /* else the spec flags that it does take; or NULL */
    /* Returns the exit status, unless it sets `error`, whose code then counts. */
    int (*run)(const Call *call, GError **error);
} Command;

extern const Command command_run, command_plan, command_resume, command_list, command_status,
    command_trials, command_best, command_logs, command_why, command_set, command_stop,
    command_rerun, command_queue, command_gpu, command_importance, command_clean, command_cluster,
    command_ui, command_report, command_schema, command_completion, command_manual;
/* In the order for --help; the last is NULL. */
extern const Command *const commands[];

/* `run`, as `besom.tune` calls it. It is not for people, and so in no list. */
extern const Command command_run_for_python;

#define FLAG_JSON                                                                                  \
    {                                                                                              \
        "json", 0, NULL, "Print JSON"                                                              \
    }

/* `argv[0]` is the command's name. The call borrows from `argv`. */
Call *call_parse(const Command *command, int argc, char **argv, GError **error);
void call_free(Call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)

/* NULL when it was not given. */
const char *call_flag(const Call *call, const char *name);
const char *call_argument(const Call *call, guint index);
/* Reads a whole number from 1; `what` names it in the error. */
bool call_count(const char *text, const char *what, guint *count, GError **error);

/* For a command that carries on past an error. Takes `trouble`, and prints the one it replaces. */
void call_keep_error(GError **error, GError *trouble);

/* The experiment that a run or plan call defines, its command checked. */
Spec *call_load_spec(const Call *call, GError **error);
/* Its `name`, else that of its file, its script or its program. The caller frees it. */
char *call_experiment_name(const Call *call, const Spec *spec);
/* A new experiment's, as home_make gives it. */
char *call_make_folder(const Call *call, const Spec *spec, GError **error);
/* The newest when `name` is NULL. */
Experiment *call_open_experiment(const char *name, GError **error);
/* As experiment_front, but an error when no point has a score. */
GArray *call_front(const Experiment *experiment, GError **error);

/* Of Flag, up to one with a NULL name. The first `*n_settings`, if that is wanted, set keys of the
 * experiment. */
GArray *command_flags(const Command *command, guint *n_settings);
/* The heading of the group that `flag` begins, in the help and the manual; or NULL. */
const char *command_heading(const Command *command, const Flag *flag);
void command_print_help(const Command *command);
