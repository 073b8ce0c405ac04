/* The routes that ask a running tuner. It checks each request itself, as it does a command's. */
#include "web/routes.h"

#include "base/text.h"
#include "outpost/outpost.h"
#include "view/capacity_view.h"

#include <stdlib.h>

static void reply_with(Exchange *exchange, const json_t *reply)
{
    char *text = json_dumps(reply, JSON_REAL_PRECISION(15));
    g_string_assign(exchange->reply, text);
    free(text);
}

void route_capacity(Exchange *exchange, const Experiment *experiment)
{
    Tally tally;
    if (!experiment_tally(experiment, &tally, &exchange->error))
        return;
    json_auto_t *view = capacity_view(experiment, &tally);
    reply_with(exchange, view);
}

void route_command(Exchange *exchange, const Experiment *experiment)
{
    if (!experiment->driver.is_alive) {
        g_autofree char *resume = text_besom_line("resume", experiment->name);
        exchange_refuse(exchange, HTTP_CONFLICT, "%s is not running; `%s` goes on with it",
                        experiment->name, resume);
        return;
    }
    json_object_set_new(exchange->body, "do", json_string(exchange->route->path + 1));
    json_auto_t *reply = outpost_ask(experiment->folder, &experiment->driver,
                                     g_steal_pointer(&exchange->body), &exchange->error);
    if (reply)
        reply_with(exchange, reply);
}
