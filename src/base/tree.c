#include "base/tree.h"

#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_FOLDERS_MAX = 8, BLOCK_BYTES = 512, CHUNK_BYTES = 64 << 20 };

/* nftw has no argument for its callback. */
static _Thread_local struct {
    gint64 bytes;
    const char *from, *to;
    const atomic_bool *is_cancelled;
    GError **error;
} walk;

static int add_size(const char *path G_GNUC_UNUSED, const struct stat *file, int kind,
                    struct FTW *place G_GNUC_UNUSED)
{
    walk.bytes += kind == FTW_F ? MAX(file->st_blocks * BLOCK_BYTES, 1) : 0;
    return 0;
}

gint64 tree_bytes(const char *path)
{
    walk.bytes = 0;
    nftw(path, add_size, OPEN_FOLDERS_MAX, FTW_PHYS);
    return walk.bytes;
}

static int remove_entry(const char *path, const struct stat *file G_GNUC_UNUSED,
                        int kind G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path) != 0 && !fail_errno(walk.error, "cannot remove %s", path);
}

bool tree_remove(const char *path, GError **error)
{
    walk.error = error;
    int result = nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_PHYS | FTW_DEPTH | FTW_MOUNT);
    return result < 0 ? errno == ENOENT || fail_errno(error, "cannot remove %s", path)
                      : result == 0;
}

/* Takes over `fd`. */
static bool seal(int fd, const struct stat *like)
{
    bool is_sealed = fd >= 0 &&
                     futimens(fd, (struct timespec[]){like->st_atim, like->st_mtim}) == 0 &&
                     (fsync(fd) == 0 || errno == EINVAL);
    descriptors_close(&fd);
    return is_sealed;
}

/* The kernel shares the blocks where the file system can, and has an NFS server do the copying. */
static bool copy_file(const char *from, const char *to, const struct stat *file)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->st_mode);
    ssize_t size = out < 0 ? -1 : 1;
    while (size > 0 && !*walk.is_cancelled)
        size = copy_file_range(in, NULL, out, NULL, CHUNK_BYTES, 0);
    int cause = size > 0 ? ECANCELED : errno;
    close(in);
    if (size == 0)
        return seal(out, file);
    close(out);
    errno = cause;
    return false;
}

static bool copy_link(const char *from, const char *to)
{
    g_autofree char *target = g_file_read_link(from, NULL);
    bool is_inward =
        target && g_str_has_prefix(target, walk.from) && target[strlen(walk.from)] == '/';
    g_autofree char *moved =
        is_inward ? g_strconcat(walk.to, target + strlen(walk.from), NULL) : NULL;
    return target && symlink(moved ? moved : target, to) == 0;
}

/* A folder comes after its entries, since making those changes its time. */
static int copy_entry(const char *from, const struct stat *file, int kind,
                      struct FTW *place G_GNUC_UNUSED)
{
    g_autofree char *to = g_strconcat(walk.to, from + strlen(walk.from), NULL);
    g_autofree char *folder = kind == FTW_DP ? g_strdup(to) : g_path_get_dirname(to);
    bool is_copied = kind != FTW_DNR && kind != FTW_NS && g_mkdir_with_parents(folder, 0777) == 0;
    if (is_copied && kind == FTW_DP)
        is_copied = seal(open(to, O_RDONLY | O_CLOEXEC), file);
    else if (is_copied && kind == FTW_SL)
        is_copied = copy_link(from, to);
    else if (is_copied && S_ISREG(file->st_mode))
        is_copied = copy_file(from, to, file);
    return !is_copied && !fail_errno(walk.error, "cannot copy %s to %s", from, to);
}

bool tree_copy(const char *from, const char *to, const atomic_bool *is_cancelled, GError **error)
{
    walk.from = from;
    walk.to = to;
    walk.is_cancelled = is_cancelled;
    walk.error = error;
    int result = nftw(from, copy_entry, OPEN_FOLDERS_MAX, FTW_PHYS | FTW_DEPTH);
    return result < 0 ? fail_errno(error, "cannot read %s", from) : result == 0;
}
