/* The one table of a cluster file's keys. */
#include "base/text.h"
#include "spec/cluster_parts.h"
#include "spec/value.h"

#include <string.h>

enum { WORKERS_MAX = 100000 };

typedef enum {
    A_NAME,
    A_COUNT,
    AN_AMOUNT,
    A_POSITIVE,
    A_FLAG,
    A_LINE,
    LINES,
    ANYTHING,
    A_SECTION,  /* with the keys of `inner` */
    A_REQUEST,  /* the cloud's own keys, beside those of `inner` */
    EACH_NAMED, /* the user's names, each for an `inner` */
    UNUSED,
} Kind;

typedef struct Field Field;
struct Field {
    const char *name;
    Kind kind;
    const Field *inner;
    const char *why; /* it is UNUSED */
};

#define BY_THE_QUEUE .why = "besom asks at once for all the machines that waiting trials need"
#define OWN_CREDENTIALS .why = "besom finds credentials where the cloud's own tools do"
#define ONE_SYNC .why = "a machine gets `file_mounts` once, as it starts"

static const Field an_amount = {.kind = AN_AMOUNT}, a_line = {.kind = A_LINE};

static const Field provider_fields[] = {
    {"type", .kind = A_NAME},
    {"region", .kind = A_NAME},
    {"availability_zone", .kind = LINES},
    {"project_id", .kind = A_NAME},
    {"use_internal_ips", .kind = A_FLAG},
    {"security_group", A_SECTION,
     .inner =
         (const Field[]){{"GroupName", .kind = A_NAME}, {"IpPermissions", .kind = ANYTHING}, {0}}},
    {"cache_stopped_nodes", UNUSED, .why = "idle workers are deleted, and an idle head is stopped"},
    {"key_pair", UNUSED, .why = "the head lets in the key of `auth`, or one that besom makes"},
    {"aws_credentials", UNUSED, OWN_CREDENTIALS},
    {"gcp_credentials", UNUSED, OWN_CREDENTIALS},
    {"cloudwatch", UNUSED, .why = "besom installs no CloudWatch agent"},
    {"disable_node_updaters", UNUSED, .why = "each worker sets itself up"},
    {"disable_launch_config_check", UNUSED, .why = "besom replaces no machine that works"},
    {"foreground_node_launch", UNUSED, BY_THE_QUEUE},
    {0}};

static const Field auth_fields[] = {
    {"ssh_user", .kind = A_NAME},
    {"ssh_private_key", .kind = A_LINE},
    {"ssh_proxy_command", .kind = A_LINE},
    {"ssh_public_key", UNUSED, .why = "the public key is worked out from the private one"},
    {"ssh_proxy_use_node_id", UNUSED, .why = "the proxy command is given the head's address"},
    {0}};

static const Field docker_fields[] = {{"image", .kind = A_LINE},
                                      {"head_image", .kind = A_LINE},
                                      {"worker_image", .kind = A_LINE},
                                      {"container_name", .kind = A_LINE},
                                      {"pull_before_run", .kind = A_FLAG},
                                      {"run_options", .kind = LINES},
                                      {"head_run_options", .kind = LINES},
                                      {"worker_run_options", .kind = LINES},
                                      {"disable_automatic_runtime_detection", .kind = A_FLAG},
                                      {"disable_shm_size_detection", .kind = A_FLAG},
                                      {"use_podman", .kind = A_FLAG},
                                      {0}};

static const Field old_type_fields[] = {
    {"resources", EACH_NAMED, .inner = &an_amount}, {"price_per_hour", .kind = A_POSITIVE}, {0}};

static const Field type_fields[] = {
    {"node_config", A_REQUEST, .inner = (const Field[]){{0}}},
    {"resources", EACH_NAMED, .inner = &an_amount},
    {"labels", EACH_NAMED, .inner = &a_line},
    {"min_workers", .kind = A_COUNT},
    {"max_workers", .kind = A_COUNT},
    {"price_per_hour", .kind = A_POSITIVE},
    {"initialization_commands", .kind = LINES},
    {"worker_setup_commands", .kind = LINES},
    {"docker", A_SECTION,
     .inner = (const Field[]){{"worker_image", .kind = A_LINE},
                              {"worker_run_options", .kind = LINES},
                              {"pull_before_run", .kind = A_FLAG},
                              {0}}},
    {"idle_timeout_s", UNUSED, .why = "`idle_timeout_minutes` holds for every type"},
    {"priority", UNUSED, .why = "besom buys the cheapest machines, by `price_per_hour`"},
    {0}};

static const Field top_fields[] = {
    {"cluster_name", .kind = A_NAME},
    {"min_workers", .kind = A_COUNT},
    {"max_workers", .kind = A_COUNT},
    {"idle_timeout_minutes", .kind = AN_AMOUNT},
    {"head_idle_timeout_minutes", .kind = A_POSITIVE},
    {"boot_timeout_minutes", .kind = A_POSITIVE},
    {"provider", A_SECTION, .inner = provider_fields},
    {"auth", A_SECTION, .inner = auth_fields},
    {"docker", A_SECTION, .inner = docker_fields},
    {"available_node_types", EACH_NAMED,
     .inner = &(const Field){NULL, A_SECTION, .inner = type_fields}},
    {"head_node_type", .kind = A_NAME},
    {"head_node", A_REQUEST, .inner = old_type_fields},
    {"worker_nodes", A_REQUEST, .inner = old_type_fields},
    {"file_mounts", EACH_NAMED, .inner = &a_line},
    {"rsync_exclude", .kind = LINES},
    {"rsync_filter", .kind = LINES},
    {"initialization_commands", .kind = LINES},
    {"setup_commands", .kind = LINES},
    {"head_setup_commands", .kind = LINES},
    {"worker_setup_commands", .kind = LINES},
    {"head_start_ray_commands", .kind = LINES},
    {"worker_start_ray_commands", .kind = LINES},
    {"metadata", .kind = ANYTHING},
    {"upscaling_speed", UNUSED, BY_THE_QUEUE},
    {"autoscaling_mode", UNUSED, BY_THE_QUEUE},
    {"target_utilization_fraction", UNUSED,
     .why = "besom goes by the trials that wait, not by how busy the machines are"},
    {"initial_workers", UNUSED, .why = "use `min_workers`, or `besom cluster scale`"},
    {"worker_default_node_type", UNUSED, .why = "besom chooses among all the types"},
    {"file_mounts_sync_continuously", UNUSED, ONE_SYNC},
    {"cluster_synced_files", UNUSED, ONE_SYNC},
    {"no_restart", UNUSED, .why = "besom restarts no Ray that runs"},
    {"auth_mode", UNUSED, .why = "Ray always gets a token of the cluster's own"},
    {0}};

void cluster_note(GPtrArray *notes, const Node *node, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GError) placed = NULL;
    place_error(&placed, (Place){node->place.source, node->place.line, 0}, "%s", text);
    if (!g_ptr_array_find_with_equal_func(notes, placed->message, g_str_equal, NULL))
        g_ptr_array_add(notes, g_strdup(placed->message));
}

static const Field *find_field(const Field *fields, const char *name)
{
    while (fields->name && !g_str_equal(fields->name, name))
        fields++;
    return fields->name ? fields : NULL;
}

/* Where a key belongs that was indented too much or too little; or NULL. */
static const char *find_home(const char *name)
{
    return find_field(top_fields, name)        ? "at the top, with no indentation"
           : find_field(provider_fields, name) ? "under `provider`"
           : find_field(auth_fields, name)     ? "under `auth`"
           : find_field(docker_fields, name)   ? "under `docker`"
           : find_field(type_fields, name)
               ? "in a node type, or in the old form under `head_node` or `worker_nodes`"
               : NULL;
}

static bool fail_unknown(const Node *key, const Field *fields, GError **error)
{
    const char *home = find_home(key->text);
    if (home)
        return fail_at(error, key, "'%s' is out of place; it belongs %s", key->text, home);
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (; fields->name; fields++)
        if (fields->kind != UNUSED || text_nearest(key->text, (const char *[]){fields->name, NULL}))
            g_ptr_array_add(known, (char *)fields->name);
    return fail_unknown_key(error, key, (const char *const *)known->pdata);
}

static void remove_nulls(Node *node)
{
    for (guint i = node_count(node); i-- > 0;) {
        Node *item = node_at(node, i);
        if (node_is_blank(item) ||
            (!item->quoted && (value_is(item, "null") || value_is(item, "~"))))
            g_ptr_array_remove_index(node->items, i);
        else
            remove_nulls(item);
    }
}

static bool check_lines(Node *node, GError **error)
{
    if (node->kind == NODE_SCALAR)
        node_wrap(node, NULL);
    if (node->kind != NODE_LIST)
        return fail_expected(error, node, "a list");
    for (guint i = 0; i < node_count(node); i++)
        if (!node_at(node, i)->text)
            return fail_at(error, node_at(node, i),
                           "expected text in '%s'; put an item that holds ': ' or starts with a "
                           "bracket in quotes",
                           node->key->text);
    return true;
}

static bool check_amount(const Node *node, bool may_be_zero, GError **error)
{
    double amount;
    return (value_number(node, &amount, NULL) && (amount > 0 || (may_be_zero && amount == 0))) ||
           fail_expected(error, node, may_be_zero ? "a number of 0 or more" : "a number above 0");
}

static bool check_value(Node *node, const Field *field, GPtrArray *notes, GError **error);

static bool check_map(Node *map, const Field *field, GPtrArray *notes, GError **error)
{
    if (map->kind != NODE_MAP)
        return fail_expected(error, map, "keys and their values");
    for (guint i = 0; i < node_count(map); i++) {
        Node *item = node_at(map, i);
        const Field *inner =
            field->kind == EACH_NAMED ? field->inner : find_field(field->inner, item->key->text);
        if (!inner && field->kind == A_SECTION)
            return fail_unknown(item->key, field->inner, error);
        if (inner && inner->kind == UNUSED) {
            cluster_note(notes, item->key, "%s is ignored: %s", inner->name, inner->why);
            g_ptr_array_remove_index(map->items, i--);
        } else if (inner && !check_value(item, inner, notes, error)) {
            return false;
        }
    }
    return true;
}

static bool check_value(Node *node, const Field *field, GPtrArray *notes, GError **error)
{
    switch (field->kind) {
    case A_NAME:
        return value_name(node, error);
    case A_COUNT:
        return value_count(node, 0, WORKERS_MAX, &(guint){0}, error);
    case AN_AMOUNT:
    case A_POSITIVE:
        return check_amount(node, field->kind == AN_AMOUNT, error);
    case A_FLAG:
        return value_bool(node, &(bool){false}, error);
    case A_LINE:
        return node->text || fail_expected(error, node, "text");
    case LINES:
        return check_lines(node, error);
    case A_SECTION:
    case A_REQUEST:
    case EACH_NAMED:
        return check_map(node, field, notes, error);
    default:
        return true;
    }
}

/* A key with nothing under it is most often one whose lines have lost their indentation, or a
 * slip of the pen, so its name is checked before it is dropped. */
static bool check_top_names(const Node *root, GError **error)
{
    for (guint i = 0; i < node_count(root); i++)
        if (!find_field(top_fields, node_at(root, i)->key->text))
            return fail_unknown(node_at(root, i)->key, top_fields, error);
    return true;
}

bool cluster_check_keys(Node *root, GPtrArray *notes, GError **error)
{
    if (root->kind != NODE_MAP)
        return fail_expected(error, root, "a cluster file, with keys such as 'provider:'");
    if (!check_top_names(root, error))
        return false;
    remove_nulls(root);
    return check_map(root, &(Field){NULL, A_SECTION, .inner = top_fields}, notes, error);
}

const char *cluster_text(const Node *map, const char *key, const char *otherwise)
{
    const Node *node = node_get(map, key);
    return node && *node->text ? node->text : otherwise;
}

double cluster_number(const Node *map, const char *key, double otherwise)
{
    const Node *node = node_get(map, key);
    return node ? g_ascii_strtod(node->text, NULL) : otherwise;
}

bool cluster_flag(const Node *map, const char *key, bool otherwise)
{
    const Node *node = node_get(map, key);
    if (node)
        value_bool(node, &otherwise, NULL);
    return otherwise;
}

char **cluster_texts(const Node *first, const Node *second)
{
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    for (guint i = 0; first && i < node_count(first); i++)
        g_strv_builder_add(texts, node_at(first, i)->text);
    for (guint i = 0; second && i < node_count(second); i++)
        g_strv_builder_add(texts, node_at(second, i)->text);
    return g_strv_builder_end(texts);
}
