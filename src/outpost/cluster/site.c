#include "outpost/cluster/site.h"

#include "base/fields.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define MEMORY_NAME "cluster.json"
#define OWN_KEY_NAME "key"

static char *state_folder(const char *label)
{
    const char *chosen = g_getenv("XDG_STATE_HOME");
    return chosen && *chosen == '/'
               ? g_build_filename(chosen, "besom/clusters", label, NULL)
               : g_build_filename(g_get_home_dir(), ".local/state/besom/clusters", label, NULL);
}

/* Takes over `label`. */
static Site *site_new(char *label)
{
    Site *site = g_new(Site, 1);
    *site = (Site){.label = label,
                   .folder = state_folder(label),
                   .machines = g_array_new(FALSE, FALSE, sizeof(CloudMachine)),
                   .loop = event_base_new()};
    g_array_set_clear_func(site->machines, (GDestroyNotify)cloud_machine_clear);
    return site;
}

Site *site_open(const char *path, GError **error)
{
    Cluster *cluster = cluster_load(path, NULL, error);
    if (!cluster)
        return NULL;
    char *label = g_strjoin("-", cluster->name, cluster->region,
                            cluster->cloud == CLOUD_GCP ? cluster->project : "aws", NULL);
    Site *site = site_new(g_strcanon(label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_'));
    site->cluster = cluster;
    site->path = g_strdup(path);
    site->key = cluster->ssh_private_key ? g_canonicalize_filename(cluster->ssh_private_key, NULL)
                                         : site_file(site, OWN_KEY_NAME);
    return site;
}

Site *site_recall(const char *label, GError **error)
{
    g_autoptr(Site) site = site_new(g_strdup(label));
    json_auto_t *memory = site_read(site, MEMORY_NAME);
    if (!field_text(memory, "file")) {
        error_set(error, ERROR_FAILED,
                  "%s has nothing on its cluster; `besom cluster status FILE` mends that",
                  site->folder);
        return NULL;
    }
    site->key = g_strdup(field_text_or(memory, "key", ""));
    site->head = (CloudMachine){.id = g_strdup(field_text(memory, "id")),
                                .token = g_strdup(field_text(memory, "token")),
                                .private_ip = g_strdup(field_text(memory, "private_ip")),
                                .public_ip = g_strdup(field_text(memory, "public_ip"))};
    site->cluster = cluster_load(site->folder, field_text(memory, "file"), error);
    return site->cluster ? g_steal_pointer(&site) : NULL;
}

void site_free(Site *site)
{
    if (!site)
        return;
    if (site->provider)
        site->provider->free(site->provider);
    event_base_free(site->loop);
    supply_clear(&site->supply);
    json_decref(site->facts);
    g_array_unref(site->machines);
    cloud_machine_clear(&site->head);
    cluster_free(site->cluster);
    g_free(site->key);
    g_free(site->folder);
    g_free(site->label);
    g_free(site->path);
    g_free(site);
}

void site_say(const Site *site, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *shown = text_printable(text);
    if (!site->is_quiet)
        fprintf(stderr, "%s\n", shown);
}

char *site_file(const Site *site, const char *name)
{
    return g_build_filename(site->folder, name, NULL);
}

static bool make_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_mkdir_with_parents(parent, 0700) == 0 ||
           fail_errno(error, "cannot make %s (XDG_STATE_HOME chooses another place)", parent);
}

bool site_write(const Site *site, const char *name, const json_t *json, GError **error)
{
    g_autofree char *path = site_file(site, name);
    if (!json)
        return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
    g_autofree char *text = json_dumps(json, JSON_INDENT(1));
    return make_parent(path, error) &&
           g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

json_t *site_read(const Site *site, const char *name)
{
    g_autofree char *path = site_file(site, name);
    return json_load_file(path, 0, NULL);
}

bool site_remember(const Site *site, GError **error)
{
    const CloudMachine *head = &site->head;
    json_auto_t *before = site_read(site, MEMORY_NAME);
    json_auto_t *memory =
        json_pack("{so so ss* ss* ss* ss*}", "file", field_valid_text(site->cluster->text), "key",
                  field_valid_text(site->key), "id", head->id, "token", head->token, "private_ip",
                  head->private_ip, "public_ip", head->public_ip);
    return json_equal(memory, before) || site_write(site, MEMORY_NAME, memory, error);
}

/* A file system without locks only loses that guard. */
int site_lock(const Site *site, GError **error)
{
    g_autofree char *path = site_file(site, "lock");
    if (!make_parent(path, error))
        return -1;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_set_errno(error, "cannot open %s", path);
    } else if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        site_say(site, "waiting for another command that is changing the cluster %s",
                 site->cluster->name);
        flock(fd, LOCK_EX);
    }
    return fd;
}
