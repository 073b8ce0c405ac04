/* Brings a cluster up, or up to date. */
#include "outpost/cluster/cluster.h"

#include "backends/remote/code.h"
#include "base/dist.h"
#include "base/fields.h"
#include "base/number.h"
#include "fleet/boot.h"
#include "outpost/cluster/agent.h"
#include "outpost/cluster/machine.h"
#include "outpost/cluster/ssh.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Of the build's folder. It appears whole or not at all, and only if it runs there. */
#define UNPACK_LINE                                                                                \
    "sh -c 'set -e; [ $(uname -m) = x86_64 ] || { echo \"the head must be x86-64\" >&2; exit 2; "  \
    "}; mkdir -p -m 700 " HEAD_FOLDER "; mkdir -p $0.$$; tar -xzf - -C $0.$$; "                    \
    "$0.$$/" DIST_PROGRAM " --version; mv -T $0.$$ $0 || rm -r $0.$$' "

typedef struct {
    char *dist, *build, *public_key; /* the second is the first's folder on the head */
    GBytes *files;
} Kit;

static void kit_clear(Kit *kit)
{
    g_free(kit->dist);
    g_free(kit->build);
    g_free(kit->public_key);
    g_clear_pointer(&kit->files, g_bytes_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Kit, kit_clear)

/* Entries come in any order, so their digests are added up. */
static guint64 digest_tree(const char *path)
{
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    g_autoptr(GMappedFile) file = entries ? NULL : g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    g_autofree char *digest = bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_MD5, bytes) : NULL;
    guint64 sum = digest ? g_ascii_strtoull(digest + strlen(digest) / 2, NULL, 16) : 0;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        sum += digest_tree(inner);
    }
    return sum;
}

static guint64 digest_dist(const char *dist)
{
    guint64 sum = 0;
    for (const char *const *part = dist_parts; *part; part++) {
        g_autofree char *path = g_build_filename(dist, *part, NULL);
        sum += digest_tree(path);
    }
    return sum;
}

/* All that can go wrong here does so before anything is billed. */
static bool kit_gather(Kit *kit, const Site *site, GError **error)
{
    if (!(kit->dist = dist_find(error)) || !(kit->files = boot_pack_files(site->cluster, error)))
        return false;
    kit->build = g_strdup_printf(HEAD_FOLDER "/" AGENT_BUILDS_NAME "/%016" G_GINT64_MODIFIER "x",
                                 digest_dist(kit->dist));
    return (kit->public_key = ssh_public_key(site, error));
}

static bool send_build(const Site *site, const Kit *kit, GError **error)
{
    g_autoptr(GBytes) archive = code_tar_dist(kit->dist, error);
    if (!archive)
        return false;
    site_say(site, "sending besom to the head (%s)",
             number_bytes((double)g_bytes_get_size(archive)).text);
    g_autofree char *line = g_strconcat(UNPACK_LINE, kit->build, NULL);
    if (ssh_run(site, line, archive, error) == 0)
        return true;
    g_prefix_error(error, "cannot install besom on the head, which needs tar and glibc 2.28: ");
    return false;
}

static json_t *take_stock(const Site *site, const Kit *kit, const char *program, GError **error)
{
    Inquiry inquiry = {.request = json_pack("{ss}", "do", "stock"), .program = program};
    json_t *stock = ssh_ask(site, &inquiry, error);
    if (inquiry.status != AGENT_ABSENT)
        return stock;
    g_clear_error(error);
    inquiry.request = send_build(site, kit, error) ? json_pack("{ss}", "do", "stock") : NULL;
    return inquiry.request ? ssh_ask(site, &inquiry, error) : NULL;
}

static json_t *set_up(const Site *site, const Kit *kit, GError **error)
{
    g_autofree char *program = g_build_filename(kit->build, DIST_PROGRAM, NULL);
    json_auto_t *stock = take_stock(site, kit, program, error);
    if (!stock)
        return NULL;
    const char *text = site->cluster->text;
    g_autoptr(GHashTable) files = ssh_files_new();
    g_hash_table_insert(files, HEAD_CLUSTER_NAME, g_bytes_new(text, strlen(text)));
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, kit->files);
    if (!field_is(stock, "files", digest))
        g_hash_table_insert(files, HEAD_FILES_NAME, g_bytes_ref(kit->files));
    json_t *request = json_pack("{ss ss sO ss}", "do", "set_up", "ip", site->head.private_ip,
                                "facts", site->facts, "build", kit->build + sizeof HEAD_FOLDER);
    return ssh_ask(site, &(Inquiry){request, files, .program = program}, error);
}

static char farewell[256];

static void say_farewell(int number)
{
    G_GNUC_UNUSED ssize_t size = write(STDERR_FILENO, farewell, strlen(farewell));
    signal(number, SIG_DFL);
    raise(number);
}

/* A head that was running before may be in use. */
static void tell_of_bill(Site *site, bool was_off, GError **error)
{
    g_autofree char *cause = g_strdup((*error)->message);
    bool is_stopped = was_off && site_change(site, SITE_STOP, &site->head, NULL);
    ssh_disconnect(site);
    g_free((*error)->message);
    (*error)->message = g_strdup_printf(
        "%s. The head, %s, %s; `besom cluster up %s` tries again, and `besom cluster down %s` "
        "deletes it",
        cause, site->head.id,
        is_stopped ? "has been stopped, and only its disk is billed" : "is still billed",
        site->path, site->path);
}

static json_t *raise_head(Site *site, const Kit *kit, GError **error)
{
    g_snprintf(farewell, sizeof farewell,
               "\nbesom: the head may be running. Left unused, it stops itself after %s; `besom "
               "cluster down` deletes it\n",
               number_duration(machine_neglect_s(site->cluster)).text);
    void (*before)(int) = signal(SIGINT, say_farewell);
    bool was_off = false;
    json_t *answer = machine_provide(site, &was_off, error) ? set_up(site, kit, error) : NULL;
    /* An idle head may have stopped itself just as it was found running. */
    if (!answer && !was_off && site_list(site, NULL) && site->head.id &&
        site->head.state != MACHINE_RUNNING) {
        g_clear_error(error);
        answer = machine_provide(site, &was_off, error) ? set_up(site, kit, error) : NULL;
    }
    signal(SIGINT, before);
    if (!answer && site->head.id)
        tell_of_bill(site, was_off, error);
    return answer;
}

json_t *site_up(Site *site, GError **error)
{
    for (char **note = site->cluster->notes; *note; note++)
        site_say(site, "%s", *note);
    int lock_fd = site_lock(site, error);
    if (lock_fd < 0)
        return NULL;
    g_auto(Kit) kit = {0};
    json_t *answer = kit_gather(&kit, site, error) && site_prepare(site, kit.public_key, error)
                         ? raise_head(site, &kit, error)
                         : NULL;
    close(lock_fd);
    return answer ? site_describe(site, answer) : NULL;
}
