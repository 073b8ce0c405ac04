#include "web/document.h"

extern const char page_js[], page_css[];

static char *digest_of(const char *text)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(sum, (const guchar *)text, -1);
    g_checksum_get_digest(sum, digest, &size);
    return g_base64_encode(digest, size);
}

/* In JSON a `<` can only be within a string, so it has an escape that cannot end the element. */
static void put_data(GString *out, const char *json)
{
    g_string_append(out, DOCUMENT_REPORT_TAG);
    for (; *json; json++)
        if (*json == '<')
            g_string_append(out, "\\u003c");
        else
            g_string_append_c(out, *json);
    g_string_append(out, "</script>\n");
}

GBytes *document_make(const char *report_json)
{
    g_autofree char *script = digest_of(page_js), *style = digest_of(page_css);
    GString *out = g_string_new(NULL);
    g_string_printf(out,
                    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                    "script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; "
                    "connect-src '%s'; base-uri 'none'; form-action 'none'\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<title>besom</title>\n<link rel=\"icon\" href=\"data:,\">\n"
                    "<style>%s</style>\n</head>\n<body>\n"
                    "<noscript>This page needs JavaScript.</noscript>\n",
                    script, style, report_json ? "none" : "self", page_css);
    if (report_json)
        put_data(out, report_json);
    g_string_append_printf(out, "<script>%s</script>\n</body>\n</html>\n", page_js);
    return g_string_free_to_bytes(out);
}
