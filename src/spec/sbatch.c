#include "spec/sbatch.h"

#include <string.h>

static const char OWN_OUTPUT[] = "besom keeps a trial's output, for `besom logs`";
static const char NO_JOB[] = "besom needs sbatch to submit a job and answer with its id";

static const struct {
    const char *name;
    char letter;
    const char *why;
} refused[] = {
    {"array", 'a', "each trial is one job"},
    {"job-name", 'J', "besom finds its jobs by their names (--comment can label them)"},
    {"output", 'o', OWN_OUTPUT},
    {"error", 'e', OWN_OUTPUT},
    {"open-mode", 0, OWN_OUTPUT},
    {"input", 'i', "a trial has no standard input"},
    {"requeue", 0, "besom itself runs a preempted trial again"},
    {"wrap", 0, "the job runs the experiment's command"},
    {"clusters", 'M', "squeue would not look there (SLURM_CLUSTERS can name one cluster)"},
    {"uid", 0, "besom looks only at your own jobs"},
    {"wait", 'W', NO_JOB},
    {"quiet", 'Q', NO_JOB},
    {"test-only", 0, NO_JOB},
    {"help", 'h', NO_JOB},
    {"usage", 0, NO_JOB},
    {"version", 'V', NO_JOB},
};

/* What follows that option in `word`: "", "=VALUE" or "VALUE"; NULL if it is another. sbatch takes
 * any unambiguous beginning of a name, and a letter after others that have no value. */
static const char *match(const char *word, const char *name, char letter)
{
    if (g_str_has_prefix(word, "--")) {
        size_t size = strcspn(word + 2, "=");
        return size > 0 && strncmp(word + 2, name, size) == 0 ? word + 2 + size : NULL;
    }
    const char *last = *word == '-' ? word + 1 + strspn(word + 1, "HOsv") : "";
    return letter && *last == letter ? last + 1 : NULL;
}

static bool may_take_next(const char *word)
{
    return *word == '-' && (word[1] == '-' ? !strchr(word, '=') : strlen(word) == 2);
}

/* sbatch would take a word that is neither an option nor its value for the script. */
static const char *objection_to(const char *word, const char *before)
{
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        if (match(word, refused[i].name, refused[i].letter))
            return refused[i].why;
    if (g_str_equal(word, ":"))
        return "the parts of a job follow from `resources`";
    bool is_option = *word == '-' && word[strspn(word, "-")];
    return is_option || may_take_next(before) ? NULL : "it is not an option such as --qos=high";
}

bool sbatch_check(char *const *options, const Node *node, GError **error)
{
    for (char *const *word = options; word && *word; word++) {
        const char *why = objection_to(*word, word == options ? "" : word[-1]);
        if (why)
            return fail_at(error, node, "leave '%.80s' out of options, since %s", *word, why);
    }
    return true;
}

const char *sbatch_option(char *const *options, const char *name, char letter)
{
    const char *value = NULL;
    for (char *const *word = options; word && *word; word++) {
        const char *rest = match(*word, name, letter);
        if (rest)
            value = *rest ? rest + (*rest == '=') : word[1];
    }
    return value;
}
