#include "outpost/cluster/ssh.h"

#include "base/dist.h"
#include "base/fields.h"
#include "base/text.h"
#include "outpost/cluster/agent.h"
#include "outpost/cluster/parcel.h"
#include "outpost/outpost.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMPLAINT_BYTES_MAX = 2048, SOCKET_FOLDER_BYTES_MAX = 60, SIGNAL_STATUS_BASE = 128 };

typedef struct {
    GPid pid;
    FILE *in, *out; /* its own standard input and output */
    int complaints_fd;
    void (*on_broken_pipe)(int);
} Child;

/* Its standard error is no pipe, since a shared connection outlives it. */
static bool child_open(Child *child, char **argv, GError **error)
{
    int in_fd = -1, out_fd = -1;
    g_autoptr(GError) trouble = NULL;
    child->complaints_fd = memfd_create("complaints", MFD_CLOEXEC);
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)argv, NULL,
                                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                          NULL, -1, -1, child->complaints_fd, NULL, NULL, 0,
                                          &child->pid, &in_fd, &out_fd, NULL, &trouble)) {
        close(child->complaints_fd);
        return fail(error, ERROR_MISTAKE, "a cluster needs OpenSSH's client; install it (%s)",
                    trouble->message);
    }
    child->in = fdopen(in_fd, "w");
    child->out = fdopen(out_fd, "r");
    child->on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    return true;
}

static char *last_complaint(int fd)
{
    char text[COMPLAINT_BYTES_MAX + 1] = "";
    off_t start = MAX(lseek(fd, 0, SEEK_END) - COMPLAINT_BYTES_MAX, 0);
    if (pread(fd, text, COMPLAINT_BYTES_MAX, start) <= 0)
        return NULL;
    const char *newline = strrchr(g_strchomp(text), '\n');
    return g_strdup(newline ? newline + 1 : text);
}

static int child_close(Child *child, GError **error)
{
    int ending = 0;
    g_clear_pointer(&child->in, fclose);
    fclose(child->out);
    while (waitpid(child->pid, &ending, 0) < 0 && errno == EINTR)
        continue;
    signal(SIGPIPE, child->on_broken_pipe);
    int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : SIGNAL_STATUS_BASE + WTERMSIG(ending);
    g_autofree char *complaint = last_complaint(child->complaints_fd);
    close(child->complaints_fd);
    if (status != 0)
        error_set(error, ERROR_FAILED, "%s", complaint ? complaint : "the connection was cut");
    return status;
}

/* `output` may be NULL. */
static int child_run(char **argv, GBytes *input, GString *output, GError **error)
{
    Child child;
    if (!child_open(&child, argv, error))
        return -1;
    if (input)
        fwrite(g_bytes_get_data(input, NULL), 1, g_bytes_get_size(input), child.in);
    g_clear_pointer(&child.in, fclose);
    for (int byte; (byte = getc(child.out)) != EOF;)
        if (output)
            g_string_append_c(output, byte);
    return child_close(&child, error);
}

char *ssh_public_key(const Site *site, GError **error)
{
    char *make[] = {"ssh-keygen", "-q",    "-t", "ed25519", "-N", "",
                    "-C",         "besom", "-f", site->key, NULL};
    g_autoptr(GString) key = g_string_new(NULL);
    if ((site->cluster->ssh_private_key || access(site->key, F_OK) == 0 ||
         child_run(make, NULL, NULL, error) == 0) &&
        child_run((char *[]){"ssh-keygen", "-y", "-f", site->key, NULL}, NULL, key, error) == 0)
        return g_strdup(g_strstrip(key->str));
    g_prefix_error(error,
                   "cannot use the ssh key %s (it must be a private key of mode 600): ", site->key);
    (*error)->code = ERROR_MISTAKE;
    return NULL;
}

const char *ssh_address(const Site *site)
{
    return site->cluster->uses_internal_ips ? site->head.private_ip : site->head.public_ip;
}

/* A head gets another address at each start, and an address goes to other machines. */
static char *host_alias(const Site *site)
{
    return g_strjoin("-", site->head.id, site->head.token, NULL);
}

/* A socket's path must be short. NULL where there is no folder that is the user's alone. */
static char *socket_path(const Site *site)
{
    const char *runtime = g_getenv("XDG_RUNTIME_DIR");
    bool is_usable = runtime && *runtime == '/' && strlen(runtime) < SOCKET_FOLDER_BYTES_MAX / 2 &&
                     access(runtime, W_OK) == 0;
    g_autofree char *folder =
        g_strdup_printf("%s/besom-ssh-%u", is_usable ? runtime : "/tmp", geteuid());
    struct stat status;
    mkdir(folder, 0700);
    if (lstat(folder, &status) != 0 || status.st_uid != geteuid() || status.st_mode & 077)
        return NULL;
    g_autofree char *alias = host_alias(site);
    g_autofree char *whole =
        g_strjoin(" ", site->folder, site->cluster->ssh_user, alias, ssh_address(site), NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    return g_strdup_printf("%s/%.24s", folder, digest);
}

/* Takes over `path`, and guards it against ssh's own splitting and expanding. */
static void add_path(GStrvBuilder *words, const char *option, char *path)
{
    g_autoptr(GString) text = g_string_new(path);
    g_free(path);
    g_string_replace(text, "%", "%%", 0);
    const char *quote = strchr(text->str, ' ') ? "\"" : "";
    g_autofree char *word = g_strconcat("-o", option, "=", quote, text->str, quote, NULL);
    g_strv_builder_add(words, word);
}

static GStrvBuilder *login_words(const Site *site)
{
    GStrvBuilder *words = g_strv_builder_new();
    g_autofree char *proxy = g_strconcat("-oProxyCommand=", site->cluster->ssh_proxy_command, NULL);
    g_autofree char *login = g_strconcat(site->cluster->ssh_user, "@", ssh_address(site), NULL);
    g_strv_builder_add(words, "ssh");
    add_path(words, "IdentityFile", g_strdup(site->key));
    add_path(words, "UserKnownHostsFile", site_file(site, "known_hosts"));
    add_path(words, "HostKeyAlias", host_alias(site));
    if (site->cluster->ssh_proxy_command)
        g_strv_builder_add(words, proxy);
    g_strv_builder_add(words, login);
    return words;
}

char *ssh_describe(const Site *site)
{
    g_autoptr(GStrvBuilder) words = login_words(site);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    return text_shell_line((const char *const *)argv);
}

static char **command_for(const Site *site, const char *last)
{
    static const char *const options[] = {
        "-T", "-oIdentitiesOnly=yes", "-oPreferredAuthentications=publickey",
        "-oStrictHostKeyChecking=accept-new", "-oCheckHostIP=no", "-oLogLevel=ERROR",
        "-oConnectTimeout=10", "-oServerAliveInterval=5", "-oServerAliveCountMax=6",
        /* Whatever the user's configuration has for every host. */
        "-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oForwardAgent=no",
        "-oControlMaster=auto", "-oControlPersist=30"};
    g_autoptr(GStrvBuilder) words = login_words(site);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        g_strv_builder_add(words, options[i]);
    char *socket = socket_path(site);
    add_path(words, "ControlPath", socket ? socket : g_strdup("none"));
    g_strv_builder_add(words, last);
    return g_strv_builder_end(words);
}

bool ssh_is_connected(const Site *site)
{
    g_autofree char *socket = site->head.id && ssh_address(site) ? socket_path(site) : NULL;
    return socket && access(socket, F_OK) == 0;
}

void ssh_disconnect(const Site *site)
{
    if (ssh_is_connected(site))
        ssh_run(site, "-Oexit", NULL, NULL);
}

int ssh_run(const Site *site, const char *line, GBytes *input, GError **error)
{
    g_auto(GStrv) argv = command_for(site, line);
    return child_run(argv, input, NULL, error);
}

GHashTable *ssh_files_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref);
}

static void put_file_cb(void *name, void *bytes, void *out)
{
    parcel_put_bytes(out, name, bytes);
}

static json_t *await_reply(const Site *site, FILE *in, const char *folder, GError **error)
{
    json_t *note = NULL;
    for (; (note = parcel_take(in, folder, error)) && field(note, "say"); json_decref(note))
        site_say(site, "%s", field_text_or(note, "say", ""));
    return note;
}

json_t *ssh_ask(const Site *site, Inquiry *inquiry, GError **error)
{
    json_auto_t *request = inquiry->request;
    g_autofree char *line = g_strconcat(
        inquiry->program ? inquiry->program : HEAD_FOLDER "/" AGENT_BUILD_NAME "/" DIST_PROGRAM,
        " " OUTPOST_HEAD_ROLE, NULL);
    g_auto(GStrv) argv = command_for(site, line);
    Child child;
    inquiry->status = -1;
    if (!child_open(&child, argv, error))
        return NULL;
    if (inquiry->files)
        g_hash_table_foreach(inquiry->files, put_file_cb, child.in);
    parcel_put_note(child.in, json_incref(request));
    g_clear_pointer(&child.in, fclose);
    g_autoptr(GError) unwritten = NULL, complaint = NULL;
    json_auto_t *reply = await_reply(site, child.out, inquiry->folder, &unwritten);
    inquiry->status = child_close(&child, &complaint);
    if (reply || unwritten)
        inquiry->status = 0;
    if (unwritten)
        g_propagate_error(error, g_steal_pointer(&unwritten));
    else if (inquiry->status == AGENT_ABSENT)
        error_set(error, ERROR_FAILED, "the head is not set up; `besom cluster up` does that");
    else if (!reply)
        error_set(error, ERROR_FAILED, "the head at %s does not answer: %s", ssh_address(site),
                  complaint ? complaint->message : "its besom said nothing");
    else if (!field(reply, "answer"))
        error_set(error, (ErrorCode)json_integer_value(field(reply, "code")), "%s",
                  field_text_or(reply, "error", ""));
    return json_incref(field(reply, "answer"));
}
