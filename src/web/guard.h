/* Who may be answered. Other users of the machine lack the token, and other sites in the owner's
 * browser give themselves away by Host or Origin. */
#pragma once

#include "web/doorway.h"
#include "web/exchange.h"

bool guard_check_site(struct evhttp_request *request, const Doorway *doorway, GError **error);
bool guard_check_token(struct evhttp_request *request, const char *token, GError **error);
