/* Node types: the old form into the new, and what applies to the machines of each. */
#include "base/text.h"
#include "spec/cluster_parts.h"
#include "spec/document.h"
#include "spec/value.h"

#include <math.h>
#include <string.h>

enum { CUSTOM_RESOURCES_MAX = 9 }; /* what the scaler's plan has room for */

/* What Ray's users get for a key that they leave out. */
static const char default_commands[] =
    "setup_commands: ['command -v ray || pip install \"ray[default]\"']\n"
    "head_start_ray_commands:\n"
    "  - ray stop\n"
    "  - ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076\n"
    "worker_start_ray_commands:\n"
    "  - ray stop\n"
    "  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076\n";
static const char *const default_machines[] = {
    [CLOUD_AWS] = "head_node:\n"
                  "  InstanceType: m5.large\n"
                  "  BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 256}}]\n"
                  "worker_nodes:\n"
                  "  InstanceType: m5.large\n"
                  "  InstanceMarketOptions: {MarketType: spot}\n",
    [CLOUD_GCP] = "head_node: &machine\n"
                  "  machineType: n1-standard-2\n"
                  "  disks:\n"
                  "    - boot: true\n"
                  "      autoDelete: true\n"
                  "      initializeParams:\n"
                  "        diskSizeGb: 50\n"
                  "        sourceImage: projects/deeplearning-platform-release/global/images/"
                  "family/common-cpu\n"
                  "worker_nodes: {<<: *machine, scheduling: {preemptible: true}}\n",
};

static void add_defaults(Node *root, const char *text)
{
    g_autoptr(Node) defaults = document_read("the defaults", text, NULL);
    while (node_count(defaults) > 0) {
        g_autofree char *key = g_strdup(node_at(defaults, 0)->key->text);
        g_autoptr(Node) value = node_take(defaults, key);
        if (!node_get(root, key))
            node_set(root, key, g_steal_pointer(&value));
    }
}

static void move_key(Node *from, Node *to, const char *key)
{
    if (node_get(from, key))
        g_ptr_array_add(to->items, node_take(from, key));
}

static Node *add_old_type(Node *types, const char *name, Node *config)
{
    Node *type = node_set(types, name, node_new(NODE_MAP, config->place));
    move_key(config, type, "resources");
    move_key(config, type, "price_per_hour");
    node_set(type, "node_config", config);
    return type;
}

static void make_new_form(Node *root, Cloud cloud, GPtrArray *notes)
{
    static const char *const old_keys[] = {"head_node", "worker_nodes", "min_workers", NULL};
    bool is_new = node_get(root, "available_node_types");
    for (const char *const *key = old_keys; *key; key++) {
        const Node *old = node_get(root, *key);
        if (old && is_new)
            cluster_note(notes, old->key, "%s is ignored: `available_node_types` takes its place",
                         *key);
        if (old && old->kind == NODE_MAP && node_count(old) == 0)
            node_remove(root, *key);
    }
    if (is_new)
        return;
    add_defaults(root, default_machines[cloud]);
    Node *types = node_set(root, "available_node_types", node_new(NODE_MAP, root->place));
    add_old_type(types, "head", node_take(root, "head_node"));
    move_key(root, add_old_type(types, "worker", node_take(root, "worker_nodes")), "min_workers");
    node_set(root, "head_node_type", node_new_scalar("head", false, root->place));
}

static void remove_rays_autoscaler(Node *commands, GPtrArray *notes)
{
    g_autoptr(GRegex) flag = g_regex_new(
        "[ \\t]*--autoscaling-config(=|\\s+)(\"[^\"]*\"|'[^']*'|\\\\.|[^\\s;&|)'\"])*", 0, 0, NULL);
    for (guint i = 0; i < node_count(commands); i++) {
        Node *command = node_at(commands, i);
        if (!g_regex_match(flag, command->text, 0, NULL))
            continue;
        text_take(&command->text, g_regex_replace_literal(flag, command->text, -1, 0, "", 0, NULL));
        cluster_note(notes, command,
                     "--autoscaling-config is left out: besom's scaler takes the place of Ray's");
    }
}

static bool read_resources(NodeType *type, const Node *map, GError **error)
{
    static const char *const rays_own[] = {"CPU", "GPU", "memory", NULL};
    type->resources = json_object();
    for (guint i = 0; map && i < node_count(map); i++) {
        const Node *key = node_at(map, i)->key;
        bool is_rays = g_strv_contains(rays_own, key->text);
        if (!is_rays && g_regex_match_simple("^([cg]pus?|memory)$", key->text, G_REGEX_CASELESS, 0))
            return fail_unknown_key(error, key, rays_own);
        double amount = cluster_number(map, key->text, 0);
        bool is_whole = amount == floor(amount) && amount < 0x1p62;
        if (!is_whole)
            return fail_expected(error, node_at(map, i), "a whole number");
        json_object_set_new(type->resources, key->text, json_integer((json_int_t)amount));
    }
    return true;
}

static const Node *own_or(const Node *own, const Node *common, const char *key)
{
    return node_get(node_get(own, key) ? own : common, key);
}

/* `own` is the node type for a worker, and NULL for the head, to which only the common apply. */
static void read_commands(NodeType *type, const Node *root, const Node *own)
{
    const Node *own_setup = node_get(own, "worker_setup_commands");
    type->initialization_commands =
        cluster_texts(own_or(own, root, "initialization_commands"), NULL);
    type->setup_commands =
        own_setup
            ? cluster_texts(own_setup, NULL)
            : cluster_texts(node_get(root, "setup_commands"),
                            node_get(root, own ? "worker_setup_commands" : "head_setup_commands"));
    type->start_commands = cluster_texts(
        node_get(root, own ? "worker_start_ray_commands" : "head_start_ray_commands"), NULL);

    const Node *docker = node_get(root, "docker"), *own_docker = node_get(own, "docker");
    const char *image = cluster_text(docker, own ? "worker_image" : "head_image",
                                     cluster_text(docker, "image", NULL));
    type->docker_image = g_strdup(cluster_text(own_docker, "worker_image", image));
    type->docker_options =
        cluster_texts(node_get(docker, "run_options"),
                      own_or(own_docker, docker, own ? "worker_run_options" : "head_run_options"));
    type->pulls_image =
        cluster_flag(own_docker, "pull_before_run", cluster_flag(docker, "pull_before_run", true));
}

static bool read_type(NodeType *type, Cloud cloud, const Node *node, GError **error)
{
    Node *config = node_get(node, "node_config");
    if (!value_name(node->key, error))
        return false;
    if (!config)
        return fail_at(error, node->key, "the node type '%s' has no `node_config`; add one",
                       node->key->text);
    type->name = g_strdup(node->key->text);
    type->price_per_hour = cluster_number(node, "price_per_hour", NAN);
    type->labels = json_object();
    const Node *labels = node_get(node, "labels");
    for (guint i = 0; labels && i < node_count(labels); i++)
        json_object_set_new(type->labels, node_at(labels, i)->key->text,
                            json_string(node_at(labels, i)->text));
    type->config = cluster_request(cloud, config, error);
    return type->config && read_resources(type, node_get(node, "resources"), error);
}

static const Node *find_head(const Node *root, const Node *types, GError **error)
{
    const Node *name = node_get(root, "head_node_type");
    if (name && node_get(types, name->text))
        return node_get(types, name->text);
    g_autofree const char **known = g_new0(const char *, node_count(types) + 1);
    for (guint i = 0; i < node_count(types); i++)
        known[i] = node_at(types, i)->key->text;
    g_autofree char *advice = *known ? text_advice(name ? name->text : "", known) : NULL;
    if (!advice)
        place_error(error, types->place, "`available_node_types` is empty; add the head's type");
    else if (name)
        place_error(error, name->place, "no node type is named '%s'%s", name->text, advice);
    else
        place_error(error, types->key->place, "`head_node_type` is missing%s", advice);
    return NULL;
}

static bool read_limits(NodeType *type, const Cluster *cluster, const Node *node, guint most,
                        GError **error)
{
    type->min_workers = (guint)cluster_number(node, "min_workers", 0);
    type->max_workers = (guint)cluster_number(node, "max_workers", most);
    guint all_least = 0;
    for (guint i = 0; i < cluster->n_types; i++)
        all_least += cluster->types[i].min_workers;
    if (all_least > cluster->max_workers)
        return fail_at(error, node_get(node, "min_workers"),
                       "min_workers come to %u, but the cluster's max_workers is %u; raise that",
                       all_least, cluster->max_workers);
    return type->min_workers <= type->max_workers ||
           fail_at(error, node_get(node, "min_workers"),
                   "min_workers is above this type's max_workers of %u; raise that",
                   type->max_workers);
}

static bool check_custom_resources(const Cluster *cluster, const Node *types, GError **error)
{
    json_auto_t *all = json_pack("{snsnsn}", "CPU", "GPU", "memory");
    size_t n_rays = json_object_size(all);
    json_object_update(all, cluster->head.resources);
    for (guint i = 0; i < cluster->n_types; i++)
        json_object_update(all, cluster->types[i].resources);
    return json_object_size(all) - n_rays <= CUSTOM_RESOURCES_MAX ||
           fail_at(error, types, "more than %d custom resources, which is the limit; keep fewer",
                   CUSTOM_RESOURCES_MAX);
}

bool cluster_read_types(Cluster *cluster, Node *root, GPtrArray *notes, GError **error)
{
    make_new_form(root, cluster->cloud, notes);
    add_defaults(root, default_commands);
    remove_rays_autoscaler(node_get(root, "head_start_ray_commands"), notes);
    remove_rays_autoscaler(node_get(root, "worker_start_ray_commands"), notes);

    const Node *types = node_get(root, "available_node_types");
    const Node *head = find_head(root, types, error);
    if (!head || !read_type(&cluster->head, cluster->cloud, head, error))
        return false;
    read_commands(&cluster->head, root, NULL);
    cluster->types = g_new0(NodeType, node_count(types));
    for (guint i = 0; i < node_count(types); i++) {
        const Node *node = node_at(types, i);
        /* The head's type is for workers too if it is allowed some. */
        if (node == head && !cluster_number(node, "max_workers", 0) &&
            !cluster_number(node, "min_workers", 0))
            continue;
        NodeType *type = &cluster->types[cluster->n_types++];
        read_commands(type, root, node);
        if (!read_type(type, cluster->cloud, node, error) ||
            !read_limits(type, cluster, node, node == head ? 0 : cluster->max_workers, error))
            return false;
        if (type->max_workers > cluster->max_workers && !node_get(root, "max_workers"))
            cluster_note(
                notes, node_get(node, "max_workers"),
                "the cluster gets at most %u workers; give max_workers at the top for more",
                cluster->max_workers);
    }
    return check_custom_resources(cluster, types, error);
}

void node_type_clear(NodeType *type)
{
    g_free(type->name);
    json_decref(type->config);
    json_decref(type->resources);
    json_decref(type->labels);
    g_strfreev(type->initialization_commands);
    g_strfreev(type->setup_commands);
    g_strfreev(type->start_commands);
    g_free(type->docker_image);
    g_strfreev(type->docker_options);
}
