/* Asks a container's agent, or an instance's metadata service (version 2), for its role's keys. */
#pragma once

#include "net/aws/source.h"

typedef struct RoleQuery RoleQuery;

/* One of `document` and `trouble` is NULL. It comes from the loop, and the query is gone by then.
 */
typedef void RoleDone(void *data, const char *document, const char *trouble);

RoleQuery *role_ask(struct event_base *loop, const AwsSource *source, RoleDone *done, void *data,
                    GError **error);
/* Accepts NULL. */
void role_cancel(RoleQuery *query);
