/* On the head: its files, its Ray and its scaler. */
#include "outpost/cluster/agent.h"

#include "base/clock.h"
#include "base/dist.h"
#include "base/fields.h"
#include "base/text.h"
#include "fleet/boot.h"
#include "fleet/scaler.h"
#include "net/ray.h"
#include "outpost/outpost.h"
#include "trial/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETUP_LOCK_NAME "setup.lock"
#define APPLIED_NAME "applied.json" /* a digest of each part of the set-up that has succeeded */
#define SCRIPT_NAME "boot.sh"
#define BOOT_LOG_NAME "boot.log"
#define SCALER_LOG_NAME "scaler.log"

/* The keeper's lock is its standard input, and so the scaler's. A scaler that cannot run is given
 * up at last, so that the head stops itself. */
static const char keeper_script[] =
    "n=0; until \"$0\" " OUTPOST_SCALER_ROLE " \"$1\"; do "
    "n=$((n + 1)); [ $n -lt 300 ] || exit; echo 'starting the scaler again'; sleep 1; done";

static const double RAY_PATIENCE_S = 60, SCALER_PATIENCE_S = 30, HALT_PATIENCE_S = 10;
enum { POLL_US = 100000 };

/* The process group of the scaler and its keeper; 0 when they do not run. */
static pid_t find_keeper(const Agent *agent)
{
    g_autofree char *path = agent_file(agent, AGENT_KEEPER_NAME), *text = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0;
    if (fd >= 0)
        close(fd);
    return is_held && g_file_get_contents(path, &text, NULL, NULL)
               ? (pid_t)g_ascii_strtoll(text, NULL, 10)
               : 0;
}

static void halt_scaler(const Agent *agent)
{
    double until_s = clock_steady_s() + HALT_PATIENCE_S;
    for (pid_t group; (group = find_keeper(agent)) > 1; g_usleep(POLL_US))
        if (kill(-group, clock_steady_s() < until_s ? SIGTERM : SIGKILL) != 0)
            return;
}

static int open_log(const Agent *agent, const char *name, int flags, GError **error)
{
    g_autofree char *path = agent_file(agent, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        error_set_errno(error, "cannot write %s", path);
    return fd;
}

static bool start_scaler(const Agent *agent, GError **error)
{
    if (find_keeper(agent))
        return true;
    g_autofree char *program = agent_file(agent, AGENT_BUILD_NAME "/" DIST_PROGRAM);
    int lock_fd = open_log(agent, AGENT_KEEPER_NAME, O_TRUNC, error);
    int log_fd = lock_fd < 0 ? -1 : open_log(agent, SCALER_LOG_NAME, 0, error);
    if (log_fd < 0)
        return false;
    flock(lock_fd, LOCK_EX);
    GPid pid =
        agent_spawn((const char *[]){"sh", "-c", keeper_script, program, agent->folder, NULL}, NULL,
                    lock_fd, log_fd, error);
    dprintf(lock_fd, "%d\n", pid);
    close(lock_fd);
    close(log_fd);
    return pid;
}

bool setup_keep(const Agent *agent, GError **error)
{
    head_hold(agent->folder);
    agent_lock(agent, SETUP_LOCK_NAME, LOCK_SH);
    return find_keeper(agent) ||
           fail(error, ERROR_FAILED, "the cluster is being stopped or taken down; try again");
}

static void nodes_cb(void *is_up, const HttpReply *reply)
{
    json_auto_t *nodes = ray_api_parse_nodes(reply);
    *(int *)is_up = nodes != NULL;
}

bool setup_is_ray_up(void)
{
    struct event_base *loop = event_base_new();
    RayApi ray = {0};
    int is_up = -1;
    if (ray_api_open(&ray, HEAD_RAY_ADDRESS, NULL, loop, NULL))
        http_send(ray.client,
                  &(HttpRequest){.path = RAY_NODES_PATH, .on_reply = nodes_cb, .user = &is_up});
    while (ray.client && is_up < 0)
        event_base_loop(loop, EVLOOP_ONCE);
    ray_api_clear(&ray);
    event_base_free(loop);
    return is_up > 0;
}

static bool await_ray(GError **error)
{
    for (double until_s = clock_steady_s() + RAY_PATIENCE_S; !setup_is_ray_up(); g_usleep(POLL_US))
        if (clock_steady_s() > until_s)
            return fail(error, ERROR_MISTAKE,
                        "Ray's dashboard does not answer on the head; head_start_ray_commands must "
                        "run `ray start --head` with the dashboard on its usual port, which takes "
                        "ray[default]");
    return true;
}

/* Lines of a log, but for the last while it may still grow. */
static void pass_on(FILE *log, bool is_over)
{
    g_autofree char *line = NULL;
    clearerr(log);
    size_t room = 0;
    for (ssize_t size; (size = getline(&line, &room, log)) > 0;) {
        if (line[size - 1] != '\n' && !is_over) {
            fseeko(log, -size, SEEK_CUR);
            return;
        }
        g_autofree char *shown = text_as_shown(g_strdelimit(line, "\t", ' '));
        if (*shown)
            agent_say("  %s", shown);
    }
}

/* Its output goes to a file, since Ray's daemons keep it open. */
static bool run_script(const Agent *agent, const char *script, GError **error)
{
    g_autofree char *path = agent_file(agent, SCRIPT_NAME),
                    *files = agent_file(agent, HEAD_FILES_NAME),
                    *log_path = agent_file(agent, BOOT_LOG_NAME);
    unlink(log_path);
    int fd = open_log(agent, BOOT_LOG_NAME, 0, error);
    if (fd < 0 ||
        !g_file_set_contents_full(path, script, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0700, error))
        return false;
    GPid pid = agent_spawn((const char *[]){path, files, NULL}, NULL, -1, fd, error);
    close(fd);
    FILE *log = fopen(log_path, "re");
    int ending = -1;
    for (bool is_over = !pid; log && !is_over; g_usleep(POLL_US)) {
        is_over = waitpid(pid, &ending, WNOHANG) != 0;
        pass_on(log, is_over);
    }
    if (log)
        fclose(log);
    return pid && (ending == 0 || fail(error, ERROR_FAILED, "the head's set-up failed, as above"));
}

static char *digest_file(const Agent *agent, const char *name)
{
    g_autofree char *path = agent_file(agent, name);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : g_bytes_new("", 0);
    return g_compute_checksum_for_bytes(G_CHECKSUM_MD5, bytes);
}

json_t *setup_stock(const Agent *agent, GError **error G_GNUC_UNUSED)
{
    head_hold(agent->folder);
    g_autofree char *digest = digest_file(agent, HEAD_FILES_NAME);
    return json_pack("{ss}", "files", digest);
}

static bool place_files(const Agent *agent, GError **error)
{
    g_autofree char *facts = agent_file(agent, HEAD_FACTS_NAME), *link = agent_file(agent, "link");
    g_autofree char *build = agent_file(agent, AGENT_BUILD_NAME);
    const char *const names[] = {HEAD_CLUSTER_NAME, HEAD_FILES_NAME};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *from = g_build_filename(agent->inbox, names[i], NULL);
        g_autofree char *to = agent_file(agent, names[i]);
        if (rename(from, to) != 0 && errno != ENOENT)
            return fail_errno(error, "cannot write %s", to);
    }
    unlink(link);
    return agent_write(facts, field(agent->request, "facts"), error) &&
           ((symlink(field_text_or(agent->request, "build", ""), link) == 0 &&
             rename(link, build) == 0) ||
            fail_errno(error, "cannot make %s", build));
}

/* The head's boot script, but with these start commands. */
static char *script_with(const Agent *agent, const Head *head, char **start_commands)
{
    NodeType type = head->cluster->head;
    type.start_commands = start_commands;
    return boot_script(head->cluster, &type, field_text(agent->request, "ip"), head->ray_token);
}

/* Of all that the head's set-up depends on, and of the part that a running Ray cannot follow. In
 * Docker that is all of it, since the container is made anew. */
static json_t *digest_set_up(const Agent *agent, const Head *head)
{
    const NodeType *type = &head->cluster->head;
    g_autofree char *files = digest_file(agent, HEAD_FILES_NAME),
                    *script = script_with(agent, head, type->start_commands);
    g_autofree char *whole = g_strconcat(files, script, NULL);
    g_autofree char *all = g_compute_checksum_for_string(G_CHECKSUM_MD5, whole, -1);
    g_autofree char *start = g_strjoinv("\n", type->start_commands);
    g_autofree char *ray = g_compute_checksum_for_string(G_CHECKSUM_MD5, start, -1);
    return json_pack("{ss s[sOO]}", "all", all, "ray", type->docker_image ? all : ray,
                     type->resources, type->labels);
}

/* The scaler's answer to `verb`, with the experiments; or, if it gives none, with why not. */
static json_t *ask_scaler(const Agent *agent, const char *verb)
{
    g_autoptr(GError) trouble = NULL;
    json_t *status = scaler_ask(agent->folder, json_pack("{ss}", "do", verb), &trouble);
    if (!status)
        status = json_pack("{s[o]}", "troubles", field_valid_text(trouble->message));
    runs_add_to(agent, status);
    return status;
}

static bool is_in_use(const Agent *agent)
{
    json_auto_t *status = ask_scaler(agent, "status");
    return json_array_size(field(status, "experiments")) > 0;
}

/* Does no more than has changed, and restarts no Ray that an experiment is using. */
static bool boot(const Agent *agent, const Head *head, json_t *applied, GError **error)
{
    json_auto_t *wanted = digest_set_up(agent, head);
    bool is_up = setup_is_ray_up();
    bool keeps_ray = is_up && json_equal(field(wanted, "ray"), field(applied, "ray"));
    if (is_up && field_is(applied, "all", field_text(wanted, "all")))
        return true;
    if (is_up && !keeps_ray && is_in_use(agent)) {
        agent_say("the head's changed set-up would restart Ray, so it is left for a `besom cluster "
                  "up` when no experiment runs");
        return true;
    }
    agent_say("%s", !is_up      ? "setting up the head"
                    : keeps_ray ? "applying the changes to the head"
                                : "applying the changes to the head, and restarting its Ray");
    char **given = head->cluster->head.start_commands;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (is_up && !keeps_ray && !(*given && strstr(*given, "ray stop")))
        g_strv_builder_add(builder, "ray stop");
    for (char **command = given; *command && !keeps_ray; command++)
        g_strv_builder_add(builder, *command);
    g_auto(GStrv) start_commands = g_strv_builder_end(builder);
    g_autofree char *script = script_with(agent, head, start_commands);
    return run_script(agent, script, error) && await_ray(error) &&
           json_object_update(applied, wanted) == 0;
}

static json_t *await_scaler(const Agent *agent, GError **error)
{
    g_autofree char *log = agent_file(agent, SCALER_LOG_NAME);
    for (double until_s = clock_steady_s() + SCALER_PATIENCE_S;; g_usleep(POLL_US)) {
        json_auto_t *status = ask_scaler(agent, "status");
        bool is_late = clock_steady_s() > until_s;
        if (json_is_true(field(status, "is_ray_up")) || (field(status, "is_ray_up") && is_late))
            return json_incref(status);
        if (is_late)
            break;
    }
    g_auto(GStrv) lines = trial_log_last_lines(log, 2);
    error_set(error, ERROR_FAILED, "the scaler does not start: %s", *lines ? *lines : log);
    return NULL;
}

json_t *setup_apply(const Agent *agent, GError **error)
{
    head_hold(agent->folder);
    agent_lock(agent, SETUP_LOCK_NAME, LOCK_EX);
    g_autoptr(Head) head = place_files(agent, error) ? head_open(agent->folder, error) : NULL;
    g_autofree char *path = agent_file(agent, APPLIED_NAME);
    json_auto_t *applied = json_load_file(path, 0, NULL);
    applied = applied ? applied : json_object();
    if (!head || !boot(agent, head, applied, error))
        return NULL;
    g_autofree char *file = digest_file(agent, HEAD_CLUSTER_NAME);
    g_autofree char *scaler = g_strconcat(file, field_text(agent->request, "build"), NULL);
    if (!field_is(applied, "scaler", scaler))
        halt_scaler(agent);
    json_object_set_new(applied, "scaler", json_string(scaler));
    return agent_write(path, applied, error) && start_scaler(agent, error)
               ? await_scaler(agent, error)
               : NULL;
}

json_t *setup_wake(const Agent *agent, GError **error)
{
    agent_lock(agent, SETUP_LOCK_NAME, LOCK_EX);
    return start_scaler(agent, error) ? json_object() : NULL;
}

json_t *setup_status(const Agent *agent, GError **error G_GNUC_UNUSED)
{
    return ask_scaler(agent, "status");
}

json_t *setup_scale(const Agent *agent, GError **error)
{
    json_t *status = scaler_ask(agent->folder, json_incref(agent->request), error);
    if (status)
        runs_add_to(agent, status);
    return status;
}

static char *join_names(const json_t *list, const char *key)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               key ? field_text_or(item, key, "") : json_string_value(item));
    }
    return g_string_free(text, FALSE);
}

static bool check_dispensable(const Agent *agent, GError **error)
{
    json_auto_t *status = ask_scaler(agent, "status");
    g_autofree char *running = join_names(field(status, "experiments"), "name"),
                    *left = join_names(field(status, "unfetched"), NULL);
    if (*running)
        return fail(error, ERROR_MISTAKE,
                    "the cluster is running %s, so nothing is deleted; wait for the end or run "
                    "`besom stop`, or give --force to lose what has not been fetched",
                    running);
    return !*left ||
           fail(error, ERROR_MISTAKE,
                "the results of %s have not been fetched, so nothing is deleted; run "
                "`besom status NAME` where that was started, or give --force to lose them",
                left);
}

json_t *setup_close(const Agent *agent, GError **error)
{
    if (!json_is_true(field(agent->request, "is_forced"))) {
        agent_lock(agent, SETUP_LOCK_NAME, LOCK_EX);
        if (!check_dispensable(agent, error))
            return NULL;
    }
    json_t *status = ask_scaler(agent, "halt");
    halt_scaler(agent);
    return status;
}
