#include "pack/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libarchive.so.13"

enum { FIXED_TIME = 1000000000 }; /* a zip cannot hold one before 1980 */

/* Loaded only when needed: with libxml2, ICU and libstdc++ it would add 1.2 ms to every start. */
#define CALLS(X)                                                                                   \
    X(entry_free)                                                                                  \
    X(entry_new)                                                                                   \
    X(entry_set_mode)                                                                              \
    X(entry_set_mtime)                                                                             \
    X(entry_set_pathname)                                                                          \
    X(entry_set_size)                                                                              \
    X(entry_set_symlink)                                                                           \
    X(error_string)                                                                                \
    X(write_add_filter_gzip)                                                                       \
    X(write_close)                                                                                 \
    X(write_data)                                                                                  \
    X(write_free)                                                                                  \
    X(write_header)                                                                                \
    X(write_new)                                                                                   \
    X(write_open)                                                                                  \
    X(write_set_bytes_in_last_block)                                                               \
    X(write_set_format_gnutar)                                                                     \
    X(write_set_format_zip)                                                                        \
    X(write_set_options)

#define DECLARE(name) __typeof__(archive_##name) *(name);
static struct {
    CALLS(DECLARE)
} lib;

static bool load_library(GError **error)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&(lib.name = dlsym(library, "archive_" #name))
    return (library CALLS(FIND)) ||
           fail(error, ERROR_FAILED, "uploading files needs libarchive; install it (%s)",
                dlerror());
}

struct Packer {
    struct archive *archive;
    GByteArray *bytes;
    size_t bytes_max;
    bool is_over;
    locale_t utf8, before; /* libarchive marks a zip's names as UTF-8 only if the locale is */
};

/* Never fails, since libarchive leaks what it could not close. */
static la_ssize_t take_bytes(struct archive *archive G_GNUC_UNUSED, void *data, const void *bytes,
                             size_t size)
{
    Packer *packer = data;
    packer->is_over = packer->is_over || packer->bytes->len + size > packer->bytes_max;
    if (!packer->is_over)
        g_byte_array_append(packer->bytes, bytes, size);
    return (la_ssize_t)size;
}

static bool check(Packer *packer, bool is_ok, GError **error)
{
    return is_ok || fail(error, ERROR_FAILED, "cannot make an archive: %s",
                         lib.error_string(packer->archive));
}

Packer *packer_new(PackFormat format, size_t bytes_max, GError **error)
{
    if (!load_library(error))
        return NULL;
    g_autoptr(Packer) packer = g_new0(Packer, 1);
    packer->bytes = g_byte_array_new();
    packer->bytes_max = bytes_max;
    packer->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    packer->before = uselocale(packer->utf8);
    struct archive *archive = packer->archive = lib.write_new();
    if (format == PACK_ZIP) {
        lib.write_set_format_zip(archive);
    } else {
        lib.write_set_format_gnutar(archive);
        lib.write_add_filter_gzip(archive);
        lib.write_set_options(archive, "gzip:!timestamp");
        if (format == PACK_TAR_GZ_HASTY)
            lib.write_set_options(archive, "gzip:compression-level=1");
    }
    lib.write_set_bytes_in_last_block(archive, 1);
    bool is_open = lib.write_open(archive, packer, NULL, take_bytes, NULL) >= ARCHIVE_WARN;
    return check(packer, is_open, error) ? g_steal_pointer(&packer) : NULL;
}

void packer_free(Packer *packer)
{
    if (!packer)
        return;
    packer->is_over = true; /* so that it takes no more bytes */
    lib.write_free(packer->archive);
    g_clear_pointer(&packer->bytes, g_byte_array_unref);
    uselocale(packer->before);
    if (packer->utf8)
        freelocale(packer->utf8);
    g_free(packer);
}

/* Returns why not, or NULL. */
static const char *pack_content(Packer *packer, const char *path, gint64 size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t count = fd < 0 ? -1 : 1;
    for (char block[1 << 16]; count > 0 && size > 0 && !packer->is_over; size -= count)
        if ((count = read(fd, block, MIN((gint64)sizeof block, size))) > 0)
            lib.write_data(packer->archive, block, count);
    const char *cause = count < 0 ? g_strerror(errno) : "it shrank meanwhile";
    if (fd >= 0)
        close(fd);
    return count > 0 ? NULL : cause;
}

static bool pack_header(Packer *packer, const char *name, const ManifestEntry *entry,
                        const char *link)
{
    struct archive_entry *header = lib.entry_new();
    lib.entry_set_pathname(header, name);
    lib.entry_set_mode(header, entry->mode);
    lib.entry_set_symlink(header, link);
    lib.entry_set_size(header, entry->size);
    lib.entry_set_mtime(header, FIXED_TIME, 0);
    int status = lib.write_header(packer->archive, header);
    lib.entry_free(header);
    return status >= ARCHIVE_WARN;
}

bool packer_add(Packer *packer, const char *prefix, const char *folder, const Manifest *manifest,
                GError **error)
{
    const ManifestRules *rules = manifest->rules;
    for (guint i = 0; i < manifest->entries->len && !packer->is_over; i++) {
        const ManifestEntry *entry = &g_array_index(manifest->entries, ManifestEntry, i);
        g_autofree char *name = g_strconcat(prefix, entry->path, NULL);
        g_autofree char *path =
            g_build_filename(folder, entry->source ? entry->source : entry->path, NULL);
        g_autofree char *link = S_ISLNK(entry->mode) ? g_file_read_link(path, NULL) : NULL;
        if (!pack_header(packer, name, entry, link))
            return fail(error, ERROR_FAILED, "%s: cannot pack %s (%s); name it in `%s`", rules->key,
                        path, lib.error_string(packer->archive), rules->exclude_key);
        const char *cause = S_ISREG(entry->mode) ? pack_content(packer, path, entry->size) : NULL;
        if (cause)
            return fail(error, ERROR_MISTAKE, "%s: cannot read %s (%s); name it in `%s`",
                        rules->key, path, cause, rules->exclude_key);
    }
    return true;
}

bool packer_add_texts(Packer *packer, const char *const *files, GError **error)
{
    bool is_ok = true;
    for (; is_ok && files && *files; files += 2) {
        ManifestEntry entry = {.size = (gint64)strlen(files[1]), .mode = S_IFREG | 0644};
        is_ok = pack_header(packer, files[0], &entry, NULL) &&
                lib.write_data(packer->archive, files[1], entry.size) == entry.size;
    }
    return check(packer, is_ok, error);
}

bool packer_is_over(const Packer *packer)
{
    return packer->is_over;
}

GBytes *packer_finish(Packer *packer, GError **error)
{
    return check(packer, packer->is_over || lib.write_close(packer->archive) >= ARCHIVE_WARN, error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&packer->bytes))
               : NULL;
}
