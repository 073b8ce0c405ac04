/* YAML takes 10.00 for a number where EC2 wants a string, and "50" for a string where it wants a
 * number. In both clouds' requests for a machine, a field's name tells which it is. */
#include "base/text.h"
#include "spec/cluster_parts.h"
#include "spec/value.h"

/* GCE's 64-bit integers, such as diskSizeGb, are strings. */
static const char *const integer_names[] = {
    [CLOUD_AWS] = "(Count|Index|Number|Size|Iops|Throughput|Minutes|Limit|Timeout|Rate|PerCore)$",
    [CLOUD_GCP] = "(Count|PerCore|PrefixLength|Seconds|^minNodeCpus|^nanos|^index|^vlan|"
                  "^availabilityDomain)$",
};
/* These hold the user's own words, whatever they look like. */
static const char *const free_names[] = {
    "Key", "Value", "key", "value", "values", "labels", "tags", "resourceManagerTags", NULL};

static json_t *convert(Cloud cloud, const Node *node, const char *name, bool is_free)
{
    if (node->kind != NODE_SCALAR) {
        json_t *json = node->kind == NODE_MAP ? json_object() : json_array();
        for (guint i = 0; i < node_count(node); i++) {
            const Node *item = node_at(node, i);
            const char *key = node->kind == NODE_MAP ? item->key->text : name;
            json_t *value = convert(cloud, item, key, is_free || g_strv_contains(free_names, key));
            node->kind == NODE_MAP ? json_object_set_new(json, key, value)
                                   : json_array_append_new(json, value);
        }
        return json;
    }
    gint64 whole;
    bool truth;
    if (!is_free && g_regex_match_simple(integer_names[cloud], name, 0, 0) &&
        g_ascii_string_to_signed(node->text, 10, G_MININT64, G_MAXINT64, &whole, NULL))
        return json_integer(whole);
    bool spells_flag = !node->quoted || value_is(node, "true") || value_is(node, "false");
    if (!is_free && spells_flag && value_bool(node, &truth, NULL))
        return json_boolean(truth);
    return json_string(node->text);
}

/* Ray's own examples write it as a list of maps. */
static bool merge_scheduling(json_t *request, const Node *scheduling, GError **error)
{
    if (!scheduling || scheduling->kind == NODE_MAP)
        return true;
    json_auto_t *merged = json_object();
    const json_t *list = json_object_get(request, "scheduling");
    bool is_ok = json_is_array(list);
    for (size_t i = 0; is_ok && i < json_array_size(list); i++)
        is_ok = json_object_update(merged, json_array_get(list, i)) == 0;
    json_object_set(request, "scheduling", merged);
    return is_ok || fail_expected(error, scheduling, "keys such as 'preemptible: true'");
}

static bool check_machine_is_named(Cloud cloud, const Node *config, GError **error)
{
    const char *const names[] = {cloud == CLOUD_AWS ? "InstanceType" : "machineType", NULL};
    const Node *named = node_get(config, names[0]);
    if (named)
        return value_name(named, error);
    if (cloud == CLOUD_AWS && node_get(config, "LaunchTemplate"))
        return true;
    for (guint i = 0; i < node_count(config); i++)
        if (text_nearest(node_at(config, i)->key->text, names))
            return fail_unknown_key(error, node_at(config, i)->key, names);
    return fail_at(error, config, "no kind of machine is named; add a line such as '%s: %s'",
                   names[0], cloud == CLOUD_AWS ? "m5.large" : "n1-standard-2");
}

json_t *cluster_request(Cloud cloud, Node *config, GError **error)
{
    const Node *price = node_get(config, "price_per_hour"),
               *amounts = node_get(config, "resources");
    if (price || amounts) {
        const Node *key = (price ? price : amounts)->key;
        place_error(error, key->place, "'%s' is out of place; put it beside `node_config`",
                    key->text);
        return NULL;
    }
    json_auto_t *request = convert(cloud, config, "", false);
    bool is_ok =
        check_machine_is_named(cloud, config, error) &&
        (cloud != CLOUD_GCP || merge_scheduling(request, node_get(config, "scheduling"), error));
    return is_ok ? json_incref(request) : NULL;
}
