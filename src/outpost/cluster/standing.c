/* How a cluster stands, by the cloud and by its scaler. */
#include "outpost/cluster/cluster.h"

#include "base/clock.h"
#include "base/fields.h"
#include "outpost/cluster/machine.h"
#include "outpost/cluster/ssh.h"

#include <math.h>

static const char *const state_names[] = {"starting", "running", "stopping", "stopped", "going"};

static json_t *describe_machine(const CloudMachine *machine)
{
    return json_pack(
        "{ss ss? ss? ss? ss sf sn sn}", "id", machine->id, "type", machine->type, "zone",
        machine->zone, "ip", machine->private_ip, "state", state_names[machine->state], "age",
        round(fmax(clock_unix_s() - machine->launched_unix_s, 0)), "idle", "price_per_hour");
}

static json_t *list_sent(const Site *site)
{
    json_t *names = json_array();
    g_autofree char *folder = site_file(site, SITE_SENT_NAME);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *uid; site->head.id && entries && (uid = g_dir_read_name(entries));) {
        g_autofree char *name = g_build_filename(SITE_SENT_NAME, uid, NULL);
        json_auto_t *sent = site_read(site, name);
        json_array_append(names, field(sent, "name"));
    }
    return names;
}

json_t *site_describe(const Site *site, json_t *answer)
{
    const CloudMachine *head = &site->head;
    g_autofree char *login = head->id && ssh_address(site) ? ssh_describe(site) : NULL;
    json_t *standing = json_pack(
        "{ss ss ss ss so? so? s[] s[] so si sb s[] sn sn}", "name", site->cluster->name, "cloud",
        site->cluster->cloud == CLOUD_AWS ? "aws" : "gcp", "region", site->cluster->region, "state",
        head->id ? state_names[head->state] : "absent", "head",
        head->id ? json_pack("{ss ss? ss? ss?}", "id", head->id, "zone", head->zone, "ip",
                             head->private_ip, "public_ip", head->public_ip)
                 : NULL,
        "ssh", login ? field_valid_text(login) : NULL, "machines", "experiments", "unfetched",
        list_sent(site), "asked", 0, "is_ray_up", false, "troubles", "price_per_hour",
        "head_stops_in");
    for (guint i = 0; i < site->machines->len; i++) {
        const CloudMachine *machine = &g_array_index(site->machines, CloudMachine, i);
        if (g_strcmp0(machine->id, head->id) != 0)
            json_array_append_new(field(standing, "machines"), describe_machine(machine));
    }
    json_object_update_new(standing, answer);
    return standing;
}

static bool find_head(Site *site, GError **error)
{
    return site_list(site, error) && (!site->head.id || site_remember(site, error));
}

static bool is_running(const Site *site)
{
    return site->head.id && site->head.state == MACHINE_RUNNING && ssh_address(site);
}

json_t *site_status(Site *site, GError **error)
{
    if (!find_head(site, error))
        return NULL;
    g_autoptr(GError) trouble = NULL;
    json_t *answer =
        is_running(site)
            ? ssh_ask(site, &(Inquiry){.request = json_pack("{ss}", "do", "status")}, &trouble)
            : NULL;
    json_t *standing = site_describe(site, answer);
    if (trouble)
        json_array_append_new(field(standing, "troubles"), field_valid_text(trouble->message));
    return standing;
}

json_t *site_scale(Site *site, guint workers, const char *type, GError **error)
{
    if (!find_head(site, error))
        return NULL;
    if (!is_running(site)) {
        error_set(error, ERROR_MISTAKE,
                  "the cluster %s is not running; `besom cluster up %s` brings it up",
                  site->cluster->name, site->path);
        return NULL;
    }
    json_t *request = json_pack("{ss sI so?}", "do", "scale", "workers", (json_int_t)workers,
                                "type", type ? field_valid_text(type) : NULL);
    json_t *answer = ssh_ask(site, &(Inquiry){.request = request}, error);
    return answer ? site_describe(site, answer) : NULL;
}
