#include "cli/steering.h"
#include "control/request_form.h"

#include <stdio.h>

static bool read_setting(json_t *settings, const char *key, const char *value,
                         GError **error G_GNUC_UNUSED)
{
    return json_object_set_new(settings, key, json_string(value)) == 0;
}

static int set(const Call *call, GError **error)
{
    const char *name = NULL;
    json_auto_t *settings = call_read_pairs(call, "parallel=8", read_setting, &name, error);
    json_auto_t *request =
        settings ? json_pack("{ss sO}", "do", "set", "settings", settings) : NULL;
    g_autoptr(Tuner) tuner =
        request && request_check(request, error) ? tuner_find(name, error) : NULL;
    json_auto_t *reply = tuner ? tuner_ask(tuner, json_incref(request), error) : NULL;
    if (reply)
        printf("%s is changed, and runs up to %lld at once (%s)\n", tuner->name,
               json_integer_value(json_object_get(reply, "parallel")),
               field_text_or(reply, "reason", ""));
    return 0;
}

const Command command_set = {
    .name = "set",
    .usage = "[NAME] KEY=VALUE...",
    .summary = "Change a running experiment's budget or limits",
    .examples = "  besom set parallel=8 trials=200\n"
                "  besom set digits time=12h trial_timeout=30m\n"
                "\nThe keys are parallel, trials, time, cost, target, retries, trial_timeout,\n"
                "grace and wait_timeout.\n",
    .flags = (const Flag[]){{0}},
    .arguments_max = G_MAXUINT,
    .run = set,
};
