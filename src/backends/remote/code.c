#include "backends/remote/code.h"

#include "backends/remote/manifest.h"
#include "base/number.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libarchive.so.13"

enum {
    WORTH_TRYING_BYTES = 32 << 20, /* so much is compressed in about a second */
    FIXED_TIME = 1000000000,       /* a zip cannot hold one before 1980 */
};

/* Loaded only when needed: with libxml2, ICU and libstdc++ it would add 1.2 ms to every start. */
#define CALLS(X)                                                                                   \
    X(entry_free)                                                                                  \
    X(entry_new)                                                                                   \
    X(entry_set_mode)                                                                              \
    X(entry_set_mtime)                                                                             \
    X(entry_set_pathname)                                                                          \
    X(entry_set_size)                                                                              \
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
           fail(error, ERROR_FAILED, "uploading the code needs libarchive; install it (%s)",
                dlerror());
}

static bool is_inner_file(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *full = g_canonicalize_filename(path, here);
    g_autofree char *start = g_build_filename(here, "/", NULL);
    return *path != '/' && g_str_has_prefix(full, start) &&
           g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static bool is_inner_module(const char *module)
{
    g_autofree char *path = g_strdelimit(g_strdup(module), ".", '/');
    g_autofree char *file = g_strconcat(path, ".py", NULL);
    g_autofree char *package = g_build_filename(path, "__main__.py", NULL);
    return is_inner_file(file) || is_inner_file(package);
}

static bool names_inner_file(char *const *command)
{
    for (char *const *word = command; *word; word++) {
        const char *value = strchr(*word, '=');
        if (is_inner_file(*word) || (value && is_inner_file(value + 1)) ||
            (g_str_equal(*word, "-m") && word[1] && is_inner_module(word[1])))
            return true;
        /* The script of `sh -c`. */
        g_auto(GStrv) inner = NULL;
        if (word > command && g_str_has_suffix(word[-1], "c") && *word[-1] == '-' &&
            g_shell_parse_argv(*word, NULL, &inner, NULL) && names_inner_file(inner))
            return true;
    }
    return false;
}

typedef struct {
    struct archive *archive;
    GByteArray *bytes;
    size_t bytes_max;
    bool is_over;
    bool is_hasty; /* it takes a third of the time, for a tenth more bytes */
} Packer;

/* Never fails, since libarchive leaks what it could not close. */
static la_ssize_t take_bytes(struct archive *archive G_GNUC_UNUSED, void *data, const void *bytes,
                             size_t size)
{
    Packer *packer = data;
    packer->is_over |= packer->bytes->len + size > packer->bytes_max;
    if (!packer->is_over)
        g_byte_array_append(packer->bytes, bytes, size);
    return (la_ssize_t)size;
}

static bool pack_content(Packer *packer, const char *path, gint64 size, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t count = fd < 0 ? -1 : 1;
    for (char block[1 << 16]; count > 0 && size > 0 && !packer->is_over; size -= count)
        if ((count = read(fd, block, MIN((gint64)sizeof block, size))) > 0)
            lib.write_data(packer->archive, block, count);
    const char *cause = count < 0 ? g_strerror(errno) : "it shrank meanwhile";
    if (fd >= 0)
        close(fd);
    return count > 0 || fail(error, ERROR_MISTAKE,
                             "code: cannot read %s (%s); name it in `exclude`", path, cause);
}

static bool pack_header(Packer *packer, const ManifestEntry *entry)
{
    struct archive_entry *header = lib.entry_new();
    lib.entry_set_pathname(header, entry->path);
    lib.entry_set_mode(header, entry->is_folder       ? AE_IFDIR | 0755
                               : entry->is_executable ? AE_IFREG | 0755
                                                      : AE_IFREG | 0644);
    lib.entry_set_size(header, entry->size);
    lib.entry_set_mtime(header, FIXED_TIME, 0);
    int status = lib.write_header(packer->archive, header);
    lib.entry_free(header);
    return status >= ARCHIVE_WARN;
}

static bool pack_entry(Packer *packer, const char *folder, const ManifestEntry *entry,
                       GError **error)
{
    g_autofree char *path =
        g_build_filename(folder, entry->source ? entry->source : entry->path, NULL);
    if (!pack_header(packer, entry))
        return fail(error, ERROR_FAILED, "code: cannot pack %s (%s); name it in `exclude`", path,
                    lib.error_string(packer->archive));
    return entry->is_folder || pack_content(packer, path, entry->size, error);
}

static bool pack_texts(Packer *packer, const char *const *files)
{
    for (; files && *files; files += 2) {
        ManifestEntry entry = {(char *)files[0], .size = (gint64)strlen(files[1])};
        if (!pack_header(packer, &entry) ||
            lib.write_data(packer->archive, files[1], entry.size) != entry.size)
            return false;
    }
    return true;
}

static bool open_archive(Packer *packer, CodeFormat format)
{
    struct archive *archive = packer->archive = lib.write_new();
    if (format == CODE_ZIP) {
        lib.write_set_format_zip(archive);
    } else {
        lib.write_set_format_gnutar(archive);
        lib.write_add_filter_gzip(archive);
        lib.write_set_options(archive, "gzip:!timestamp");
        if (packer->is_hasty)
            lib.write_set_options(archive, "gzip:compression-level=1");
    }
    lib.write_set_bytes_in_last_block(archive, 1);
    return lib.write_open(archive, packer, NULL, take_bytes, NULL) >= ARCHIVE_WARN;
}

/* `is_ok`: all has gone well so far. */
static bool close_archive(Packer *packer, bool is_ok, GError **error)
{
    is_ok = is_ok && (packer->is_over || lib.write_close(packer->archive) >= ARCHIVE_WARN);
    if (!is_ok && error && !*error)
        error_set(error, ERROR_FAILED, "cannot make an archive: %s",
                  lib.error_string(packer->archive));
    lib.write_free(packer->archive);
    return is_ok;
}

static bool pack(Packer *packer, const char *folder, const Manifest *manifest,
                 const char *const *files, CodeFormat format, GError **error)
{
    /* libarchive marks a zip's names as UTF-8 only if the locale is. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    bool is_ok = open_archive(packer, format);
    for (guint i = 0; is_ok && manifest && i < manifest->entries->len && !packer->is_over; i++)
        is_ok =
            pack_entry(packer, folder, &g_array_index(manifest->entries, ManifestEntry, i), error);
    is_ok = close_archive(packer, is_ok && pack_texts(packer, files), error);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return is_ok;
}

static GBytes *archive_texts(const char *const *files, CodeFormat format, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    Packer packer = {.bytes = bytes, .bytes_max = G_MAXINT};
    return load_library(error) && pack(&packer, NULL, NULL, files, format, error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes))
               : NULL;
}

GBytes *code_zip_texts(const char *const *files, GError **error)
{
    return archive_texts(files, CODE_ZIP, error);
}

GBytes *code_tar_folder(const char *folder, const char *experiment, GError **error)
{
    g_auto(Manifest) manifest = {0};
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    Packer packer = {.bytes = bytes, .bytes_max = G_MAXINT, .is_hasty = true};
    return manifest_make(&manifest, folder, (char *[]){"!*", NULL}, experiment, error) &&
                   load_library(error) && pack(&packer, folder, &manifest, NULL, CODE_TAR_GZ, error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes))
               : NULL;
}

static bool fail_too_large(const char *folder, const Manifest *manifest, size_t bytes_max,
                           GError **error)
{
    bool has_too_many = manifest->entries->len > MANIFEST_ENTRIES_MAX;
    g_autofree char *largest = manifest_name_largest(manifest, has_too_many);
    g_autofree char *excess = has_too_many
                                  ? g_strdup_printf("over %d files", MANIFEST_ENTRIES_MAX)
                                  : g_strdup_printf("%s, and an upload may take %s",
                                                    number_bytes((double)manifest->bytes).text,
                                                    number_bytes((double)bytes_max).text);
    return fail(error, ERROR_MISTAKE,
                "code: %s holds %s. Largest: %s. Name what trials do not need in `exclude` or "
                ".gitignore, or give `--code none` if the code is there already",
                folder, excess, largest);
}

static char *describe_lost(const GPtrArray *links)
{
    if (links->len == 0)
        return NULL;
    g_autofree char *first = text_printable(links->pdata[0]);
    g_autofree char *others = g_strdup_printf(" (and %u more)", links->len - 1);
    return g_strdup_printf("code: the link %s%s is left out, since its target is not uploaded",
                           first, links->len > 1 ? others : "");
}

bool code_pack_with(Code *code, const Spec *spec, const char *experiment, CodeFormat format,
                    size_t bytes_max, const char *const *files, GError **error)
{
    *code = (Code){0};
    const char *given = spec->backend.code;
    if (given ? g_str_equal(given, "none") : !names_inner_file(spec->command))
        return !files || (code->archive = archive_texts(files, format, error));
    g_autofree char *folder = realpath(given ? given : ".", NULL);
    if (!folder || !g_file_test(folder, G_FILE_TEST_IS_DIR)) {
        g_autofree char *here = g_get_current_dir(), *name = text_printable(given ? given : ".");
        return fail(error, ERROR_MISTAKE,
                    "code: there is no folder '%.200s', as seen from %s; correct the path", name,
                    here);
    }
    g_auto(Manifest) manifest = {0};
    if (!manifest_make(&manifest, folder, spec->backend.exclude, experiment, error))
        return false;
    if (manifest.entries->len > MANIFEST_ENTRIES_MAX ||
        (size_t)manifest.bytes > MAX(bytes_max, WORTH_TRYING_BYTES))
        return fail_too_large(folder, &manifest, bytes_max, error);

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    Packer packer = {.bytes = bytes, .bytes_max = bytes_max};
    if (!load_library(error) || !pack(&packer, folder, &manifest, files, format, error))
        return false;
    if (packer.is_over)
        return fail_too_large(folder, &manifest, bytes_max, error);
    code->archive = g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
    code->remark = describe_lost(manifest.lost_links);
    return true;
}

bool code_pack(Code *code, const Spec *spec, const char *experiment, CodeFormat format,
               size_t bytes_max, GError **error)
{
    return code_pack_with(code, spec, experiment, format, bytes_max, NULL, error);
}

void code_clear(Code *code)
{
    g_clear_pointer(&code->archive, g_bytes_unref);
    g_clear_pointer(&code->remark, g_free);
}
