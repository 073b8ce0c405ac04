/* The protocol of EC2 and IAM: a form goes in, and XML comes back. */
#include "base/number.h"
#include "net/aws/calls.h"
#include "net/aws/xml.h"

#include <string.h>

#define NEXT_PAGE "&NextToken="

/* On the wire, EC2 calls a list by the singular of its name, but for these. */
static const struct {
    const char *parent, *name, *wire_name;
} irregular_lists[] = {
    {"NetworkInterfaces", "Groups", "SecurityGroupId"},
    {"NetworkInterfaces", "Ipv6Addresses", "Ipv6Addresses"},
    {"NetworkInterfaces", "PrivateIpAddresses", "PrivateIpAddresses"},
    {"", "Versions", "LaunchTemplateVersion"},
    {"", "IpPermissions", "IpPermissions"},
    {"IpPermissions", "IpRanges", "IpRanges"},
    {"IpPermissions", "Ipv6Ranges", "Ipv6Ranges"},
    {"IpPermissions", "PrefixListIds", "PrefixListIds"},
    {"IpPermissions", "UserIdGroupPairs", "Groups"},
};

static char *list_name(AwsService service, const char *parent, const char *name)
{
    if (service == AWS_IAM)
        return g_strconcat(name, ".member", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(irregular_lists); i++)
        if (g_str_equal(irregular_lists[i].parent, parent) &&
            g_str_equal(irregular_lists[i].name, name))
            return g_strdup(irregular_lists[i].wire_name);
    size_t ending = g_str_has_suffix(name, "sses") || g_str_has_suffix(name, "xes")
                        ? 2
                        : g_str_has_suffix(name, "s");
    return g_strndup(name, strlen(name) - ending);
}

static void put_scalar(GString *form, const char *path, const json_t *value)
{
    g_string_append_c(form, '&');
    g_string_append_uri_escaped(form, path, NULL, FALSE);
    g_string_append_c(form, '=');
    if (json_is_integer(value))
        g_string_append_printf(form, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        g_string_append_uri_escaped(form, number_exact(json_real_value(value)).text, NULL, FALSE);
    else if (json_is_boolean(value))
        g_string_append(form, json_is_true(value) ? "true" : "false");
    else
        g_string_append_uri_escaped(form, json_string_value(value), NULL, FALSE);
}

/* `value` is boto3's `name`, or an item of it, and has `path` in the form. */
static void put_value(GString *form, AwsService service, const char *path, const char *name,
                      json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *inner = g_strdup_printf("%s.%zu", path, i + 1);
        put_value(form, service, inner, name, json_array_get(value, i));
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        json_t *member = json_object_iter_value(at);
        g_autofree char *last =
            json_is_array(member) ? list_name(service, name, key) : g_strdup(key);
        g_autofree char *inner = g_strconcat(path, *path ? "." : "", last, NULL);
        put_value(form, service, inner, key, member);
    }
    if (!json_is_array(value) && !json_is_object(value) && !json_is_null(value))
        put_scalar(form, path, value);
}

static void add_page(json_t *whole, json_t *page)
{
    for (void *at = json_object_iter(page); at; at = json_object_iter_next(page, at)) {
        const char *name = json_object_iter_key(at);
        if (xml_items(whole, name))
            json_array_extend(xml_items(whole, name), xml_items(page, name));
        else
            json_object_set(whole, name, json_object_iter_value(at));
    }
}

static void ask_for_page(AwsRequest *request, const char *token)
{
    gsize size = 0;
    const char *before = g_bytes_get_data(request->body, &size);
    const char *last_token = g_strstr_len(before, (gssize)size, NEXT_PAGE);
    GString *form = g_string_new_len(before, last_token ? last_token - before : (gssize)size);
    g_string_append_uri_escaped(g_string_append(form, NEXT_PAGE), token, NULL, FALSE);
    g_bytes_unref(request->body);
    request->body = g_string_free_to_bytes(form);
}

static AwsReading read_xml(AwsRequest *request, const HttpReply *reply)
{
    /* A proxy's page may be XML too, and must not pass for a listing with nothing in it. */
    g_autofree char *root = g_strdup_printf("<%sResponse", request->operation);
    json_auto_t *page = strstr(reply->body, root) ? xml_read(reply->body, reply->size) : NULL;
    if (!page)
        return READING_GARBLED;
    if (request->result)
        add_page(request->result, page);
    else
        request->result = json_incref(page);
    const char *token = xml_text(page, "nextToken");
    if (token)
        ask_for_page(request, token);
    return token ? READING_MORE : READING_DONE;
}

void aws_query(Aws *aws, AwsCall **call, AwsService service, const char *operation, json_t *input,
               AwsDone *done, void *data)
{
    g_assert(aws_services[service].version && json_is_object(input));
    GString *form = g_string_new(NULL);
    g_string_printf(form, "Action=%s&Version=%s", operation, aws_services[service].version);
    put_value(form, service, "", "", input);
    json_decref(input);
    AwsRequest request = {
        .service = service,
        .operation = g_strdup(operation),
        .method = "POST",
        .path = g_strdup("/"),
        .content_type = "application/x-www-form-urlencoded; charset=utf-8",
        .body = g_string_free_to_bytes(form),
        .read = read_xml,
    };
    aws_send(aws, call, &request, done, data);
}
