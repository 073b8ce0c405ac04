/* Takes a request for /api/... to its route. */
#pragma once

#include "web/crew.h"
#include "web/exchange.h"

typedef struct Router Router;

Router *router_new(struct event_base *loop, GError **error);
/* Takes `exchange`, whose sender is known to have the token. */
void router_answer(Router *router, Exchange *exchange);
