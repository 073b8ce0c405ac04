#include "cli/steering.h"

#include <stdio.h>
#include <string.h>

static bool read_value(json_t *params, const char *word, GError **error)
{
    const char *equals = strchr(word, '=');
    if (!equals || !g_utf8_validate(word, -1, NULL))
        return fail(error, ERROR_MISTAKE, "expected KEY=VALUE, such as lr=0.01, but got '%s'",
                    word);
    g_autofree char *key = g_strndup(word, equals - word);
    if (json_object_get(params, key))
        return fail(error, ERROR_MISTAKE, "'%s' is given twice; a point has one value for it", key);
    return json_object_set_new(params, key, json_string(equals + 1)) == 0;
}

static int queue(const Call *call, GError **error)
{
    const char *name = NULL;
    json_auto_t *params = call_read_pairs(call, read_value, &name, error);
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
