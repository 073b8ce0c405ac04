#include "cli/steering.h"

#include <stdio.h>

static bool read_value(json_t *params, const char *key, const char *value, GError **error)
{
    if (json_object_get(params, key))
        return fail(error, ERROR_MISTAKE, "'%s' is given twice; a point has one value for it", key);
    return json_object_set_new(params, key, json_string(value)) == 0;
}

static int queue(const Call *call, GError **error)
{
    const char *name = NULL;
    json_auto_t *params = call_read_pairs(call, "lr=0.01", read_value, &name, error);
    g_autoptr(Tuner) tuner = params ? tuner_find(name, error) : NULL;
    json_auto_t *reply =
        tuner ? tuner_ask(tuner, json_pack("{ss sO}", "do", "queue", "params", params), error)
              : NULL;
    if (reply)
        printf("the point is trial %lld of %s\n", json_integer_value(field(reply, "trial")),
               tuner->name);
    return 0;
}

const Command command_queue = {
    .name = "queue",
    .usage = "[NAME] KEY=VALUE...",
    .summary = "Have a running experiment try a point of your own next",
    .examples = "  besom queue lr=0.01 act=relu\n"
                "  besom queue digits layers=3\n"
                "\nA parameter that is left out takes its default, or else its middle.\n",
    .flags = (const Flag[]){{0}},
    .arguments_max = G_MAXUINT,
    .run = queue,
};
