/* What Ray says: which machines have joined and what they have, and whether any job runs. */
#include "fleet/scaler/state.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "fleet/boot.h"

#include <math.h>
#include <string.h>

static const double LOOK_S = 1, JOBS_S_MAX = 20;

/* Were a type counted for more than its machines bring, ever more of them would be bought. */
static void on_joined(Worker *worker)
{
    Scaler *scaler = worker->scaler;
    Supply *supply = &scaler->head->supply;
    scaler_say("%s (%s) has joined, after %s", worker->machine.id, worker_type_name(worker),
               number_duration(clock_steady_s() - worker->born_s).text);
    worker->joined_s = worker->needed_s = clock_steady_s();
    if (worker->type == scaler->cluster->n_types || worker->is_inherited)
        return;
    Shape *shape = &supply->types[worker->type].shape;
    for (guint kind = 0; kind < SHAPE_KINDS; kind++) {
        if (worker->total.of[kind] < shape->of[kind])
            scaler_say("Ray finds %s of %s on it, and not %s",
                       number_brief(worker->total.of[kind]).text, supply->names[kind],
                       number_brief(shape->of[kind]).text);
        shape->of[kind] = fmin(shape->of[kind], worker->total.of[kind]);
    }
}

/* Whether it belonged to a Ray that has been restarted since, and so will never join this one. */
static bool is_stranded(const Worker *worker)
{
    return worker->is_inherited && worker_is_booting(worker) && worker->boot_log &&
           strstr(worker->boot_log, BOOT_DONE_LINE);
}

static void take_nodes(Scaler *scaler, const json_t *nodes)
{
    const Supply *supply = &scaler->head->supply;
    g_autoptr(GHashTable) by_ip = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i);
        if (json_is_true(field(node, "is_head_node"))) {
            text_set(&scaler->self_node, field_text(node, "node_id"));
            scaler->self_total = supply_shape(supply, field(node, "resources_total"));
        } else {
            g_hash_table_insert(by_ip, (char *)field_text_or(node, "node_ip", ""), node);
        }
    }
    for (guint i = 0; i < scaler->workers->len; i++) {
        Worker *worker = scaler->workers->pdata[i];
        const json_t *node = worker->machine.private_ip
                                 ? g_hash_table_lookup(by_ip, worker->machine.private_ip)
                                 : NULL;
        bool was_in = worker->node;
        worker->is_sought = true;
        text_set(&worker->node, field_text(node, "node_id"));
        worker->total = supply_shape(supply, field(node, "resources_total"));
        worker->left_s = node                            ? NAN
                         : was_in || is_stranded(worker) ? clock_steady_s()
                                                         : worker->left_s;
        if (node && !was_in && !worker->is_going)
            on_joined(worker);
    }
}

static void jobs_cb(void *data, const HttpReply *reply)
{
    Scaler *scaler = data;
    scaler->is_looking = false;
    json_auto_t *jobs = ray_api_parse(reply);
    if (field_find(jobs, "status", "RUNNING"))
        scaler->active_s = clock_steady_s();
    else if (json_is_array(jobs) && !field_find(jobs, "status", "PENDING"))
        scaler->jobless_s = clock_steady_s();
}

static void nodes_cb(void *data, const HttpReply *reply)
{
    Scaler *scaler = data;
    double now_s = clock_steady_s();
    json_auto_t *nodes = ray_api_parse_nodes(reply);
    if (!nodes && !scaler->ray_trouble)
        scaler_say("Ray does not answer");
    text_take(&scaler->ray_trouble,
              nodes ? NULL
                    : g_strdup("Ray on the head does not answer; `besom cluster up` starts it"));
    if (nodes) {
        scaler->ray_seen_s = now_s;
        take_nodes(scaler, nodes);
    }
    scaler->look_due_s = now_s + LOOK_S;
    scaler->is_looking = nodes && scaler->tenants->len == 0 && now_s >= scaler->jobs_due_s;
    if (!scaler->is_looking)
        return;
    scaler->jobs_due_s = now_s + fmin(JOBS_S_MAX, scaler->cluster->head_idle_timeout_s / 4);
    http_send(scaler->ray.client,
              &(HttpRequest){.path = RAY_JOBS_PATH, .on_reply = jobs_cb, .user = scaler});
}

void nodes_look(Scaler *scaler)
{
    if (scaler->is_looking || clock_steady_s() < scaler->look_due_s)
        return;
    scaler->is_looking = true;
    http_send(scaler->ray.client,
              &(HttpRequest){.path = RAY_NODES_PATH, .on_reply = nodes_cb, .user = scaler});
}
