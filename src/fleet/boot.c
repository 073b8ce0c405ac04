#include "fleet/boot.h"

#include <math.h>

/* The files in boot/. */
extern const char login_sh[], node_sh[], worker_sh[];

static void put_word(GString *script, const char *before, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word ? word : "");
    g_string_append_printf(script, "%s%s", before, quoted);
}

static void put_value(GString *script, const char *name, const char *value)
{
    put_word(g_string_append(script, name), "=", value);
    g_string_append_c(script, '\n');
}

static void put_flag(GString *script, const char *name, bool is_set)
{
    put_value(script, name, is_set ? "yes" : "");
}

static void put_map(GString *script, const char *name, const json_t *map)
{
    g_autofree char *text = json_object_size(map) ? json_dumps(map, JSON_COMPACT) : NULL;
    put_value(script, name, text);
}

static void put_call(GString *script, const char *function, char *const *arguments)
{
    g_string_append(script, function);
    for (; *arguments; arguments++)
        put_word(script, " ", *arguments);
    g_string_append_c(script, '\n');
}

char *boot_worker_script(const Cluster *cluster, const NodeType *type, const BootContact *contact,
                         double orphan_s, const char *self_removal)
{
    GString *script = g_string_new("#!/bin/sh\n");
    g_autofree char *url = g_strdup_printf("http://%s:%u", contact->head_ip, contact->port);
    g_autofree char *name = g_uri_escape_string(type->name, NULL, FALSE);
    put_value(script, "SCALER", url);
    put_value(script, "TOKEN", contact->token);
    put_value(script, "NODE_TYPE", name);
    put_value(script, "SSH_USER", cluster->ssh_user);
    put_value(script, "SELF_REMOVAL", self_removal);
    g_string_append_printf(script, "ORPHAN_S=%.0f\n", ceil(fmin(orphan_s, G_MAXINT)));
    return g_string_free(g_string_append(script, worker_sh), FALSE);
}

static GString *begin_with_login(const Cluster *cluster, const NodeType *type)
{
    GString *script = g_string_new("#!/bin/sh\n");
    put_value(script, "RUNTIME", cluster->uses_podman ? "podman" : "docker");
    put_value(script, "CONTAINER", type->docker_image ? cluster->container_name : NULL);
    return g_string_append(script, login_sh);
}

/* All that comes before the start commands. */
static void put_preparation(GString *steps, const Cluster *cluster, const NodeType *type)
{
    g_autofree char *options = g_strjoinv(" ", type->docker_options);
    put_value(steps, "IMAGE", type->docker_image);
    put_value(steps, "OPTIONS", g_strdelimit(options, "\n", ' '));
    put_flag(steps, "PULLS", type->pulls_image);
    put_flag(steps, "DETECTS_GPUS", cluster->detects_gpus);
    put_flag(steps, "SIZES_SHM", cluster->sizes_shm);
    g_string_append(steps, "prepare() {\n");
    for (size_t i = 0; cluster->mounts[2 * i]; i++) {
        g_string_append_printf(steps, "put_files %zu", i);
        put_call(steps, "", (char *[]){cluster->mounts[2 * i], NULL});
    }
    for (char **command = type->initialization_commands; *command; command++)
        put_call(steps, "run initialization", (char *[]){*command, NULL});
    if (type->docker_image)
        g_string_append(steps, "start_container\n");
    put_call(steps, "set_up", type->setup_commands);
    g_string_append(steps, "}\n");
}

char *boot_script(const Cluster *cluster, const NodeType *type, const char *head_ip,
                  const char *ray_token)
{
    GString *script = begin_with_login(cluster, type);
    size_t start = script->len;
    put_preparation(script, cluster, type);
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA1, script->str + start, -1);
    put_value(script, "SETUP_ID", id);
    put_value(script, "HEAD_IP", head_ip);
    put_value(script, "RAY_TOKEN", ray_token);
    put_map(script, "RESOURCES", type->resources);
    put_map(script, "LABELS", type->labels);
    g_string_append(script, node_sh);
    /* In braces, so that a shell that reads this from its input has all of it before it begins. */
    put_call(script, "{\nbegin \"$1\"\nprepare\nstart_ray", type->start_commands);
    return g_string_free(g_string_append(script, "}\n"), FALSE);
}

char **boot_head_command(const Cluster *cluster, const char *line)
{
    g_autoptr(GString) script = begin_with_login(cluster, &cluster->head);
    g_string_append(script, "exec_on_node \"$1\"\n");
    return g_strdupv((char *[]){"sh", "-c", script->str, "sh", (char *)line, NULL});
}
