/* Takes a finished trial's files from its worker, piece by piece, into its folder on the head. */
#include "fleet/scaler/state.h"

#include "base/text.h"
#include "trial/layout.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <unistd.h>

static const Tenant *find_owner(const Scaler *scaler, const char *key)
{
    for (guint i = 0; i < scaler->tenants->len; i++) {
        const Tenant *tenant = scaler->tenants->pdata[i];
        if (text_is_secret(key, tenant->return_key))
            return tenant;
    }
    return NULL;
}

/* NULL unless it lies within the folder of a trial that has begun. The trial's log is besom's, so a
 * file of that name gets another. */
static char *find_place(const Tenant *tenant, const struct evkeyvalq *query)
{
    const char *trial = evhttp_find_header(query, "trial"),
               *name = evhttp_find_header(query, "path");
    guint64 number = 0;
    if (!trial || !name || !g_ascii_string_to_unsigned(trial, 10, 1, G_MAXUINT, &number, NULL))
        return NULL;
    g_autofree char *folder = trial_folder_path(tenant->folder, number);
    g_autofree char *inside = g_strconcat(folder, "/", NULL), *log = trial_log_path(folder);
    g_autofree char *path = g_canonicalize_filename(name, folder);
    if (!g_str_has_prefix(path, inside) || access(log, F_OK) != 0)
        return NULL;
    return g_strconcat(path, g_str_equal(path, log) ? ".trial" : "", NULL);
}

static bool write_piece(const char *path, gint64 offset, struct evbuffer *piece, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    int fd =
        g_mkdir_with_parents(parent, 0777) == 0
            ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | (offset ? 0 : O_TRUNC), 0666)
            : -1;
    bool is_written = fd >= 0 && lseek(fd, offset, SEEK_SET) == offset;
    while (is_written && evbuffer_get_length(piece) > 0)
        is_written = evbuffer_write(piece, fd) > 0;
    if (!is_written)
        error_set_errno(error, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return is_written;
}

void returns_take(Scaler *scaler, struct evhttp_request *request)
{
    const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    struct evkeyvalq query;
    evhttp_parse_query_str(text ? text : "", &query);
    const Tenant *tenant = find_owner(scaler, evhttp_find_header(&query, "key"));
    g_autofree char *path = tenant ? find_place(tenant, &query) : NULL;
    const char *at = evhttp_find_header(&query, "at");
    gint64 offset = 0;
    g_autoptr(GError) error = NULL;
    if (!path || !at || !g_ascii_string_to_signed(at, 10, 0, G_MAXINT64, &offset, NULL))
        service_reply(request, HTTP_NOTFOUND, "no experiment on the head has such a trial");
    else if (write_piece(path, offset, evhttp_request_get_input_buffer(request), &error))
        service_reply(request, HTTP_OK, "");
    else
        service_reply(request, HTTP_INTERNAL, error->message);
    evhttp_clear_headers(&query);
}
