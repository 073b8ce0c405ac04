/* No exit status can be trusted: a script may exit with 125, 126, 127 or 137 too. So the runtime is
 * asked what became of the container. */
#include "backends/container/verdict.h"

#include "backends/container/order.h"
#include "trial/layout.h"
#include "trial/log.h"

#include <jansson.h>
#include <string.h>

static char *last_line(const char *folder)
{
    g_autofree char *log = trial_log_path(folder);
    g_auto(GStrv) lines = trial_log_last_lines(log, 1);
    return g_strdup(lines[0] ? lines[0] : "");
}

/* The init of Docker, that of Podman and besom's shell each say so in their own way. */
static bool tells_of_failed_exec(const char *line)
{
    return g_regex_match_simple("^\\[FATAL tini \\(\\d+\\)\\] exec |^ERROR \\(catatonit:\\d+\\): "
                                "failed to exec|^" ORDER_SHELL_NAME ": .*exec",
                                line, G_REGEX_RAW, 0);
}

static char *explain_failed_exec(const Inquest *inquest, const char *line, bool needs_shell)
{
    const char *cause = strrchr(line, ':');
    if (needs_shell && !g_str_has_prefix(line, ORDER_SHELL_NAME))
        return g_strdup_printf("cannot run sh in %s%s; reuse and checkpoints need it there",
                               inquest->runtime->image, cause ? cause : "");
    return g_strdup_printf("cannot run %s in %s%s", inquest->program, inquest->runtime->image,
                           cause ? cause : "");
}

static char *judge(const Inquest *inquest, const json_t *state, Outcome *outcome)
{
    g_autofree char *runtime = g_path_get_basename(inquest->runtime->program);
    g_autofree char *line = last_line(inquest->folder);
    const char *started = json_string_value(json_object_get(state, "StartedAt"));
    if (!started || g_str_has_prefix(started, "0001-")) {
        const char *said = json_string_value(json_object_get(state, "Error"));
        outcome->kind = OUTCOME_REFUSED;
        return g_strdup_printf("%s cannot start a container: %s", runtime,
                               said && *said ? said : line);
    }
    if (json_is_true(json_object_get(state, "Running"))) {
        outcome->kind = OUTCOME_LOST;
        return g_strdup_printf("%s lost touch with its container", runtime);
    }
    if (json_is_true(json_object_get(state, "OOMKilled"))) {
        outcome->kind = OUTCOME_KILLED;
        return g_strdup("its container ran out of memory; raise the limit in `options`, if any");
    }
    outcome->kind = tells_of_failed_exec(line) ? OUTCOME_UNFIT : OUTCOME_EXITED;
    outcome->code = (int)json_integer_value(json_object_get(state, "ExitCode"));
    return outcome->kind == OUTCOME_UNFIT ? explain_failed_exec(inquest, line, inquest->needs_shell)
                                          : NULL;
}

char *verdict_reach(const Inquest *inquest, Outcome *outcome)
{
    if (outcome->kind == OUTCOME_STOPPED || (outcome->kind == OUTCOME_EXITED && outcome->code == 0))
        return NULL;
    g_autoptr(GError) error = NULL;
    RuntimeCall call = {WORDS("container", "inspect", "--format={{json .State}}", inquest->name),
                        .hurry_fd = inquest->hurry_fd};
    g_autofree char *text = runtime_call(inquest->runtime->program, call, &error);
    if (!text) {
        outcome->kind = OUTCOME_LOST;
        return g_strconcat("its container was lost: ", error->message, NULL);
    }
    json_t *state = json_loads(text, 0, NULL);
    char *detail = json_is_object(state) ? judge(inquest, state, outcome) : NULL;
    json_decref(state);
    return detail;
}
