/* A package cannot be deleted, so a ticket with the values of `env` is overwritten with a blank
 * one, again and again until Ray confirms it. */
#include "backends/ray/state.h"

#include "backends/ray/ticket.h"

enum { TRIES_MAX = 5 }; /* each after a list that Ray did answer */

typedef struct {
    guint n_tries;
    bool is_sending, is_done;
} Erasure;

GHashTable *erasures_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void erasures_add(RayJob *self)
{
    Ray *ray = self->ray;
    if (self->secrets != SECRETS_SENT || !ray_has_secrets(ray))
        return;
    self->secrets = SECRETS_ERASED;
    if (!g_hash_table_contains(ray->erasures, self->job->name))
        g_hash_table_insert(ray->erasures, g_strdup(self->job->name), g_new0(Erasure, 1));
}

static void on_sent(void *data, const HttpReply *reply)
{
    Erasure *erasure = data;
    erasure->is_sending = false;
    erasure->is_done = http_is_success(reply);
}

/* Returns whether it is over. */
static gboolean advance(void *name, void *value, void *data)
{
    const Ray *ray = data;
    Erasure *erasure = value;
    if (erasure->is_sending)
        return false;
    g_autoptr(GBytes) blank =
        erasure->is_done || erasure->n_tries++ == TRIES_MAX ? NULL : ticket_pack_blank(NULL);
    if (!blank)
        return true;
    g_autofree char *path = g_strconcat(PACKAGES_PATH, name, ".zip", NULL);
    erasure->is_sending = true;
    http_send(ray->api.client, &(HttpRequest){"PUT", path, blank, "application/zip",
                                              .on_reply = on_sent, .user = erasure});
    ray_expire_ticket(ray, name);
    return false;
}

bool erasures_sweep(Ray *ray)
{
    g_hash_table_foreach_remove(ray->erasures, advance, ray);
    return g_hash_table_size(ray->erasures) > 0;
}
