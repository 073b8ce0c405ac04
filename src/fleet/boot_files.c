/* In the archive, the Nth mount is the folder N/ or, if it is a file, all that N.file/ holds. */
#include "base/number.h"
#include "fleet/boot.h"
#include "pack/pack.h"

#include <errno.h>
#include <string.h>

/* The archive is made in memory, and every worker fetches it from the head. */
enum { FILES_BYTES_MAX = 512 << 20 };

/* As git would write them. To rsync, only a slash at the start ties a pattern to the top. */
static char **as_git_patterns(char *const *excludes)
{
    g_autoptr(GStrvBuilder) patterns = g_strv_builder_new();
    for (; *excludes; excludes++) {
        g_autofree char *pattern = g_strconcat(**excludes == '/' ? "" : "**/", *excludes, NULL);
        if (**excludes)
            g_strv_builder_add(patterns, pattern);
    }
    return g_strv_builder_end(patterns);
}

static bool check_size(const Manifest *manifest, const char *path, gint64 bytes, GError **error)
{
    bool has_too_many = manifest->entries->len > MANIFEST_ENTRIES_MAX;
    if (!has_too_many && bytes <= FILES_BYTES_MAX)
        return true;
    g_autofree char *largest = manifest_name_largest(manifest, has_too_many);
    return fail(error, ERROR_MISTAKE,
                "file_mounts: %s goes over the limit of %s in all and %d files a mount. Largest: "
                "%s. Name what is not needed in `rsync_exclude`, and fetch large data in "
                "`setup_commands`",
                path, number_bytes(FILES_BYTES_MAX).text, MANIFEST_ENTRIES_MAX, largest);
}

static bool add_mount(Packer *packer, size_t number, const char *given, const ManifestRules *rules,
                      gint64 *bytes, GError **error)
{
    g_autofree char *path = realpath(given, NULL);
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return fail(error, ERROR_MISTAKE, "file_mounts: cannot read %s (%s); correct the path",
                    given, g_strerror(errno));
    bool is_file = S_ISREG(status.st_mode);
    g_autofree char *folder = is_file ? g_path_get_dirname(path) : g_strdup(path);
    g_auto(Manifest) manifest = {0};
    if (is_file)
        manifest = manifest_of_file(strrchr(path, '/') + 1, &status, rules);
    else if (!manifest_make(&manifest, folder, rules, error))
        return false;
    *bytes += manifest.bytes;
    g_autofree char *prefix = g_strdup_printf("%zu%s/", number, is_file ? ".file" : "");
    return check_size(&manifest, given, *bytes, error) &&
           packer_add(packer, prefix, folder, &manifest, error);
}

GBytes *boot_pack_files(const Cluster *cluster, GError **error)
{
    g_auto(GStrv) patterns = as_git_patterns(cluster->excludes);
    ManifestRules rules = {"file_mounts", "rsync_exclude", patterns, cluster->filters, NULL, true};
    g_autoptr(Packer) packer = packer_new(PACK_TAR_GZ_HASTY, G_MAXINT, error);
    gint64 bytes = 0;
    bool is_ok = packer;
    for (size_t i = 0; is_ok && cluster->mounts[2 * i]; i++)
        is_ok = add_mount(packer, i, cluster->mounts[2 * i + 1], &rules, &bytes, error);
    return is_ok ? packer_finish(packer, error) : NULL;
}
