/* The protocol of S3. */
#include "base/fields.h"
#include "base/text.h"
#include "net/aws/calls.h"
#include "net/aws/xml.h"

#include <string.h>

#define SCHEME "s3://"

enum {
    OBJECT_BYTES_MAX = 1 << 30,
    HASHED_BYTES_MAX = 1 << 20, /* hashing more would hold up the loop, and TLS guards it anyway */
    /* A transfer may be slow, so long as it moves. */
    STALL_S = 30,
    TIMEOUT_S = 6 * 3600,
};

static size_t bucket_length(const char *uri)
{
    return strcspn(uri + strlen(SCHEME), "/");
}

static const char *key_of(const char *uri)
{
    const char *end = uri + strlen(SCHEME) + bucket_length(uri);
    return *end ? end + 1 : end;
}

static char *hash_header(GBytes *content)
{
    g_autofree char *hash = !content ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, "", 0)
                            : g_bytes_get_size(content) <= HASHED_BYTES_MAX
                                ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content)
                                : g_strdup("UNSIGNED-PAYLOAD");
    return g_strconcat("x-amz-content-sha256: ", hash, NULL);
}

/* Without a key, a call for an object would act on the bucket itself. */
static AwsRequest describe(Aws *aws, const char *operation, const char *method, const char *uri,
                           bool is_for_object)
{
    AwsRequest request = {
        .service = AWS_S3,
        .operation = g_strdup(operation),
        .object = g_strdup(uri),
        .method = method,
        .stall_s = STALL_S,
        .timeout_s = TIMEOUT_S,
        .reply_bytes_max = OBJECT_BYTES_MAX,
    };
    if (!g_utf8_validate(uri, -1, NULL) ||
        !g_regex_match_simple("^" SCHEME "[A-Za-z0-9][A-Za-z0-9._-]*(/|\\z)", uri, 0, 0) ||
        (is_for_object && !*key_of(uri))) {
        g_autofree char *shown = text_printable(uri);
        request.mistake_code = "InvalidURI";
        request.mistake =
            g_strdup_printf("'%s' is not an address like s3://BUCKET/KEY, in UTF-8", shown);
        return request;
    }
    g_autofree char *bucket = g_strndup(uri + strlen(SCHEME), bucket_length(uri));
    g_autofree char *key = g_uri_escape_string(is_for_object ? key_of(uri) : "", "/", FALSE);
    request.url = aws_endpoints_bucket_url(aws_endpoints(aws), bucket);
    request.path = request.url ? g_strconcat("/", key, NULL)
                               : g_strconcat("/", bucket, *key ? "/" : "", key, NULL);
    return request;
}

static void send_with(Aws *aws, AwsCall **call, AwsRequest request, GBytes *content, AwsDone *done,
                      void *data)
{
    request.header = hash_header(content);
    request.body = content ? g_bytes_ref(content) : NULL;
    request.content_type = "application/octet-stream";
    aws_send(aws, call, &request, done, data);
}

void s3_put(Aws *aws, AwsCall **call, const char *uri, GBytes *content, AwsDone *done, void *data)
{
    send_with(aws, call, describe(aws, "PutObject", "PUT", uri, true), content, done, data);
}

void s3_get(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data)
{
    send_with(aws, call, describe(aws, "GetObject", "GET", uri, true), NULL, done, data);
}

void s3_delete(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data)
{
    send_with(aws, call, describe(aws, "DeleteObject", "DELETE", uri, true), NULL, done, data);
}

/* False if that is the page it has just asked for. libcurl signs the query as it is, so it is
 * written sorted. Keys are asked for escaped, since XML cannot carry them all. */
static bool turn_to_page(AwsRequest *request, const char *token)
{
    g_autofree char *escaped = g_uri_escape_string(token ? token : "", NULL, FALSE);
    g_autofree char *prefix = g_uri_escape_string(key_of(request->object), NULL, FALSE);
    g_autofree char *old = request->path;
    request->path = g_strdup_printf("%.*s?%s%s%sencoding-type=url&list-type=2%s%s",
                                    (int)strcspn(old, "?"), old, token ? "continuation-token=" : "",
                                    escaped, token ? "&" : "", *prefix ? "&prefix=" : "", prefix);
    return !g_str_equal(old, request->path);
}

static json_t *read_entry(const char *listed_uri, const json_t *entry, bool is_escaped)
{
    g_autofree char *key = g_strdup(xml_text(entry, "Key"));
    if (key && is_escaped)
        text_take(&key, g_uri_unescape_string(g_strdelimit(key, "+", ' '), NULL));
    const char *size = xml_text(entry, "Size"), *etag = xml_text(entry, "ETag");
    if (!key || !size)
        return NULL;
    g_autofree char *uri = g_strdup_printf(
        "%.*s/%s", (int)(strlen(SCHEME) + bucket_length(listed_uri)), listed_uri, key);
    return json_pack("{sosIss}", "uri", field_valid_text(uri), "size",
                     (json_int_t)g_ascii_strtoll(size, NULL, 10), "etag", etag ? etag : "");
}

static AwsReading read_page(AwsRequest *request, const HttpReply *reply)
{
    json_auto_t *page = xml_read(reply->body, reply->size);
    const char *is_truncated = xml_text(page, "IsTruncated");
    const char *token = xml_text(page, "NextContinuationToken");
    bool has_more = g_strcmp0(is_truncated, "true") == 0;
    if (!is_truncated || (has_more && (!token || !turn_to_page(request, token))))
        return READING_GARBLED;
    const json_t *entries = json_object_get(page, "Contents");
    bool is_escaped = xml_text(page, "EncodingType") != NULL;
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_append_new(request->result,
                              read_entry(request->object, json_array_get(entries, i), is_escaped));
    return has_more ? READING_MORE : READING_DONE;
}

void s3_list(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data)
{
    AwsRequest request = describe(aws, "ListBucket", "GET", uri, false);
    request.read = read_page;
    request.result = json_array();
    if (request.path)
        turn_to_page(&request, NULL);
    send_with(aws, call, request, NULL, done, data);
}
