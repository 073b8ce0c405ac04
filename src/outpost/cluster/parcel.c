#include "outpost/cluster/parcel.h"

#include "base/fields.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_START "besom-parcel "

enum { BLOCK_BYTES = 1 << 16, MARKED_BYTES = 256 };

void parcel_put_note(FILE *out, json_t *note)
{
    fputs("\n" LINE_START, out);
    json_dumpf(note, out, JSON_COMPACT);
    fputc('\n', out);
    fflush(out);
    json_decref(note);
}

static void put_header(FILE *out, const char *name, off_t offset, off_t size, bool is_executable)
{
    g_autofree char *escaped = g_uri_escape_string(name, "/", FALSE);
    parcel_put_note(out, json_pack("{ss sI sI sb}", "parcel", escaped, "at", (json_int_t)offset,
                                   "size", (json_int_t)size, "is_executable", is_executable));
}

void parcel_put_bytes(FILE *out, const char *name, GBytes *bytes)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    put_header(out, name, 0, (off_t)size, false);
    if (size > 0)
        fwrite(data, 1, size, out);
}

/* A length, and a digest of the last bytes within it. */
static char *mark_at(int fd, off_t size)
{
    guchar bytes[MARKED_BYTES];
    off_t start = MAX(size - MARKED_BYTES, 0);
    ssize_t count = pread(fd, bytes, size - start, start);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes, MAX(count, 0));
    return g_strdup_printf("%lld %s", (long long)size, digest);
}

char *parcel_mark(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = lseek(fd, 0, SEEK_END);
    char *mark = mark_at(fd, MAX(size, 0));
    if (fd >= 0)
        close(fd);
    return mark;
}

static off_t count_known(int fd, off_t size, const char *mark)
{
    off_t known = mark ? g_ascii_strtoll(mark, NULL, 10) : 0;
    g_autofree char *own = known > 0 && known <= size ? mark_at(fd, known) : NULL;
    return own && g_str_equal(own, mark) ? known : 0;
}

bool parcel_put_file(FILE *out, const char *folder, const char *name, const char *mark,
                     GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, "cannot read %s", path);
    off_t at = count_known(fd, status.st_size, mark);
    put_header(out, name, at, status.st_size - at, status.st_mode & S_IXUSR);
    bool is_whole = true;
    for (char block[BLOCK_BYTES]; at < status.st_size && !ferror(out);) {
        ssize_t wanted = MIN(BLOCK_BYTES, status.st_size - at);
        is_whole &= pread(fd, block, wanted, at) == wanted;
        if (!is_whole) /* the stream must still have the length that it promised */
            memset(block, 0, wanted);
        fwrite(block, 1, wanted, out);
        at += wanted;
    }
    close(fd);
    return is_whole || fail(error, ERROR_FAILED, "%s changed while it was sent; try again", path);
}

bool parcel_put_tree(FILE *out, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return parcel_put_file(out, folder, name, NULL, error);
    g_autoptr(GDir) entries = g_dir_open(path, 0, error);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *inner = g_build_filename(name, entry, NULL);
        if (!parcel_put_tree(out, folder, inner, error))
            return false;
    }
    return entries;
}

/* False with errno set, or with 0 there when the stream has ended. */
static bool copy_out(FILE *in, int fd, off_t at, off_t size)
{
    for (char block[BLOCK_BYTES]; size > 0;) {
        ssize_t count = (ssize_t)fread(block, 1, MIN(BLOCK_BYTES, size), in);
        errno = count ? ENOSPC : 0;
        if (count == 0 || pwrite(fd, block, count, at) != count)
            return false;
        at += count;
        size -= count;
    }
    return true;
}

static bool take_file(FILE *in, const char *folder, const json_t *header, GError **error)
{
    g_autofree char *name = g_uri_unescape_string(field_text(header, "parcel"), NULL);
    if (!folder || !name || g_regex_match_simple("(^|/)\\.\\.(/|$)", name, G_REGEX_RAW, 0))
        return fail(error, ERROR_FAILED, "a file has come that was not asked for");
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *draft = g_build_filename(parent, ".arriving", NULL);
    off_t at = json_integer_value(field(header, "at"));
    g_mkdir_with_parents(parent, 0777);
    int fd = open(at ? path : draft, O_WRONLY | O_CREAT | O_CLOEXEC | (at ? 0 : O_TRUNC),
                  json_is_true(field(header, "is_executable")) ? 0777 : 0666);
    bool is_taken = fd >= 0 && copy_out(in, fd, at, json_integer_value(field(header, "size"))) &&
                    (at || rename(draft, path) == 0);
    if (!is_taken && errno)
        error_set_errno(error, "cannot write %s", path);
    if (!is_taken)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    return is_taken;
}

json_t *parcel_take(FILE *in, const char *folder, GError **error)
{
    g_autofree char *line = NULL;
    for (size_t room = 0; getline(&line, &room, in) >= 0;) {
        json_auto_t *note = g_str_has_prefix(line, LINE_START)
                                ? json_loads(line + strlen(LINE_START), 0, NULL)
                                : NULL;
        if (note && !field_text(note, "parcel"))
            return json_incref(note);
        if (note && !take_file(in, folder, note, error))
            break;
    }
    return NULL;
}
