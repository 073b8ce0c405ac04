/* Keeps a Google access token fresh, without blocking and with one refresh at a time. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

typedef struct GoogleTokens GoogleTokens;

/* `wake` is made active when a refresh ends. */
GoogleTokens *google_tokens_new(struct event_base *loop, bool is_on_instance, struct event *wake);
void google_tokens_free(GoogleTokens *tokens);

/* The token to send now; it starts any refresh that is due. Without one, `*trouble` is why, or is
 * NULL if one is worth waiting for. Both last until the next call or turn of the loop. */
const char *google_tokens_get(GoogleTokens *tokens, const char **trouble);
/* A service did not accept `token`, so its source is asked again. */
void google_tokens_reject(GoogleTokens *tokens, const char *token);
/* What mends the credentials of the source that was last used. */
const char *google_tokens_fix(const GoogleTokens *tokens);
