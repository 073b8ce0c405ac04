/* On the head: the experiments that were sent to it. Each has a berth, runs/UID, which holds its
 * folder and a record of its latest start. Its code is in code/UID. */
#include "outpost/cluster/agent.h"

#include "backends/remote/remote.h"
#include "base/fields.h"
#include "base/number.h"
#include "base/tree.h"
#include "control/control.h"
#include "outpost/cluster/parcel.h"
#include "outpost/kind.h"
#include "runner/result.h"
#include "store/home.h"
#include "trial/layout.h"
#include "trial/log.h"
#include "trial/statement.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUNS_NAME "runs"
#define RECORD_NAME "record.json" /* {"name", "number", "is_fetched"} */
#define MESSAGE_START "besom: "

enum { WORTH_TELLING_BYTES = 20 << 20 };

typedef struct {
    char *path, *record_path;
    json_t *record; /* these two are NULL before its first start */
    char *folder;
} Berth;

static void berth_clear(Berth *berth)
{
    g_free(berth->path);
    g_free(berth->record_path);
    json_decref(berth->record);
    g_free(berth->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Berth, berth_clear)

/* `runs` may be a link to storage that the workers share, and they see only where it leads. */
static Berth berth_read(const Agent *agent, const char *uid)
{
    g_autofree char *link = agent_file(agent, RUNS_NAME);
    g_autofree char *runs = realpath(link, NULL);
    Berth berth = {.path = g_build_filename(runs ? runs : link, uid, NULL)};
    berth.record_path = g_build_filename(berth.path, RECORD_NAME, NULL);
    berth.record = json_load_file(berth.record_path, 0, NULL);
    if (berth.record)
        berth.folder = g_build_filename(berth.path, field_text(berth.record, "name"), NULL);
    return berth;
}

/* The request's, once no start of it is under way. */
static Berth berth_enter(const Agent *agent)
{
    const char *uid = field_text_or(agent->request, "uid", "none");
    g_autofree char *folder = g_build_filename(agent->folder, "code", NULL);
    g_autofree char *lock = g_strdup_printf("code/%s.lock", uid);
    g_mkdir_with_parents(folder, 0777);
    agent_lock(agent, lock, field_is(agent->request, "do", "start") ? LOCK_EX : LOCK_SH);
    return berth_read(agent, uid);
}

static json_int_t number_in(const json_t *object)
{
    return json_integer_value(field(object, "number"));
}

void runs_add_to(const Agent *agent, json_t *status)
{
    json_t *names = field_list(status, "unfetched"), *running = field_list(status, "experiments");
    g_autofree char *runs = agent_file(agent, RUNS_NAME);
    g_autoptr(GDir) entries = g_dir_open(runs, 0, NULL);
    for (const char *uid; entries && (uid = g_dir_read_name(entries));) {
        g_auto(Berth) berth = berth_read(agent, uid);
        bool is_running = berth.folder && claim_driver(berth.folder).is_alive;
        if (is_running && !field_find(running, "name", field_text(berth.record, "name")))
            json_array_append_new(running,
                                  json_pack("{sO si si}", "name", field(berth.record, "name"),
                                            "running", 0, "waiting", 0));
        if (is_running || !json_is_true(field(berth.record, "is_fetched")))
            json_array_append(names, field(berth.record, "name"));
    }
    if (json_array_size(running) > 0)
        json_object_set_new(status, "head_stops_in", json_null());
}

static off_t size_of(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

/* Fails with its last line. */
static bool run_to_release(const char *const *argv, char **env, GError **error)
{
    int fd = memfd_create("output", MFD_CLOEXEC), ending = 0;
    GPid pid = agent_spawn(argv, env, -1, fd, error);
    if (pid && waitpid(pid, &ending, 0) == pid && ending != 0) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        g_auto(GStrv) lines = trial_log_last_lines(path, 1);
        const char *line = *lines ? *lines : "it was killed";
        error_set(error,
                  WIFEXITED(ending) ? MIN(WEXITSTATUS(ending), ERROR_CAPACITY) : ERROR_FAILED,
                  "on the head: %s",
                  line + (g_str_has_prefix(line, MESSAGE_START) ? strlen(MESSAGE_START) : 0));
    }
    close(fd);
    return pid && ending == 0;
}

/* Makes it the current folder. */
static bool unpack_code(const Agent *agent, GError **error)
{
    g_autofree char *folder =
        g_build_filename(agent->folder, "code", field_text(agent->request, "uid"), NULL);
    g_autofree char *archive = g_build_filename(agent->inbox, AGENT_CODE_NAME, NULL);
    if (!tree_remove(folder, error))
        return false;
    if (mkdir(folder, 0777) != 0 || chdir(folder) != 0)
        return fail_errno(error, "cannot make %s on the head", folder);
    g_setenv("PWD", folder, TRUE);
    bool is_unpacked = access(archive, F_OK) != 0 ||
                       run_to_release((const char *[]){"tar", "-xzf", archive, NULL}, NULL, error);
    unlink(archive);
    return is_unpacked;
}

/* The folder that is here is kept if it is the one that the sender's copy was made from. */
static bool place_folder(const Agent *agent, const Berth *berth, const char *folder, GError **error)
{
    if (number_in(berth->record) + 1 == number_in(agent->request) && berth->folder)
        return g_str_equal(berth->folder, folder) || rename(berth->folder, folder) == 0 ||
               fail_errno(error, "cannot make %s on the head", folder);
    g_autofree char *trials = g_build_filename(folder, TRIALS_NAME, NULL);
    static atomic_bool never;
    return tree_remove(berth->path, error) && g_mkdir_with_parents(berth->path, 0777) == 0 &&
           tree_copy(agent->inbox, folder, &never, error) &&
           g_mkdir_with_parents(trials, 0777) == 0;
}

/* The spec comes to name the head's own cluster file and code. */
static bool adapt_store(const Agent *agent, const char *folder, GError **error)
{
    g_autofree char *cluster = agent_file(agent, HEAD_CLUSTER_NAME);
    SpecSetting settings[] = {{"cluster", cluster}, {"code", field_text(agent->request, "code")}};
    SpecSource source = {folder, field_text_or(agent->request, "spec", ""), settings,
                         .n_settings = settings[1].value ? 2 : 1};
    g_autoptr(Spec) spec = spec_load(&source, error);
    g_autoptr(Experiment) shown = spec ? experiment_open(folder, error) : NULL;
    g_autoptr(Claim) claim = shown ? claim_take(folder, error) : NULL;
    result_forget(folder);
    return claim && outpost_settle_store(folder, claim, spec, shown, NULL, error);
}

static bool start_tuner(const Agent *agent, const char *folder, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    g_auto(GStrv) env = g_get_environ();
    const char *name = NULL;
    json_t *escaped = NULL;
    json_object_foreach(field(agent->request, "env"), name, escaped)
    {
        g_autofree char *value = g_uri_unescape_string(json_string_value(escaped), NULL);
        env = g_environ_setenv(env, name, value ? value : "", TRUE);
    }
    return program && run_to_release((const char *[]){program, "resume", folder, "--detach", NULL},
                                     env, error);
}

json_t *runs_start(const Agent *agent, GError **error)
{
    if (!setup_keep(agent, error))
        return NULL;
    g_auto(Berth) berth = berth_enter(agent);
    const char *name = field_text_or(agent->request, "name", "run");
    if (berth.record && number_in(berth.record) >= number_in(agent->request)) {
        error_set(error, ERROR_MISTAKE,
                  "another copy of %s has gone on with it, so this one is out of date", name);
        return NULL;
    }
    if (berth.record && !json_is_true(field(berth.record, "is_fetched")))
        return json_pack("{sb}", "has_newer", true);
    g_autofree char *folder = g_build_filename(berth.path, name, NULL);
    json_auto_t *record = json_pack("{ss sI}", "name", name, "number", number_in(agent->request));
    if (unpack_code(agent, error) && place_folder(agent, &berth, folder, error) &&
        agent_write(berth.record_path, record, error) && adapt_store(agent, folder, error)) {
        off_t told = size_of(folder, TUNER_LOG_NAME);
        if (start_tuner(agent, folder, error))
            return json_pack("{sI}", "told", (json_int_t)MAX(told, 0));
    }
    if (!*error)
        error_set_errno(error, "cannot make %s on the head", folder);
    if (berth.record)
        agent_write(berth.record_path, berth.record, NULL);
    else
        tree_remove(berth.path, NULL);
    return NULL;
}

/* Every log, and all of the best trials' folders. */
static bool send_trials(const Experiment *experiment, const Tally *tally, GError **error)
{
    const char *folder = experiment->folder;
    g_autoptr(GArray) front = experiment_front(experiment, tally, error);
    g_autofree char *trials = g_build_filename(folder, TRIALS_NAME, NULL);
    g_autoptr(GDir) entries = front ? g_dir_open(trials, 0, error) : NULL;
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        guint point = point_of_trial(experiment->spec, g_ascii_strtoull(entry, NULL, 10));
        bool is_best = false;
        for (guint i = 0; i < front->len; i++)
            is_best |= g_array_index(front, PointResult, i).point == point;
        g_autofree char *name = g_build_filename(TRIALS_NAME, entry, NULL);
        g_autofree char *log = trial_log_path(name), *path = g_build_filename(folder, name, NULL);
        gint64 bytes = is_best ? tree_bytes(path) : 0;
        if (bytes > WORTH_TELLING_BYTES)
            agent_say("fetching the folder of trial %s (%s)", entry,
                      number_bytes((double)bytes).text);
        if (!parcel_put_tree(stdout, folder, is_best ? name : log, error))
            return false;
    }
    return entries;
}

/* Sends the store unless it is the sender's, and once the tuner has ended all that is kept. Answers
 * "number", of the latest start; and if that is the sender's "is_alive", "store", "heard",
 * "has_jobs" and "log_size". */
json_t *runs_look(const Agent *agent, GError **error)
{
    g_auto(Berth) berth = berth_enter(agent);
    const char *folder = berth.folder;
    if (!folder || number_in(berth.record) < number_in(agent->request))
        return json_pack("{sI}", "number", number_in(berth.record));
    /* First, since a tuner adds its summary only when it is no longer alive. */
    off_t log_size = size_of(folder, TUNER_LOG_NAME);
    g_autoptr(Experiment) experiment = experiment_open(folder, error);
    g_autoptr(GBytes) store = experiment ? experiment_snapshot(experiment, error) : NULL;
    Tally tally;
    if (!store || !experiment_tally(experiment, &tally, error))
        return NULL;
    bool is_alive = experiment->driver.is_alive;
    if (!is_alive)
        head_hold(agent->folder);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, store);
    if (!field_is(agent->request, "store", digest))
        parcel_put_bytes(stdout, RESULTS_NAME, store);
    if (!parcel_put_file(stdout, folder, STATEMENT_COST_NAME, NULL, error) ||
        !parcel_put_file(stdout, folder, TUNER_LOG_NAME, field_text(agent->request, "log"),
                         error) ||
        (!is_alive && (!parcel_put_file(stdout, folder, RESULT_NAME, NULL, error) ||
                       !send_trials(experiment, &tally, error))))
        return NULL;
    bool has_jobs = size_of(folder, REMOTE_MARK_NAME) >= 0 && (is_alive || setup_is_ray_up());
    return json_pack("{sI sb ss sf sb sI}", "number", number_in(berth.record), "is_alive", is_alive,
                     "store", digest, "heard", experiment->driver.ran_until, "has_jobs", has_jobs,
                     "log_size", (json_int_t)log_size);
}

json_t *runs_log(const Agent *agent, GError **error)
{
    g_auto(Berth) berth = berth_enter(agent);
    return !berth.folder || parcel_put_file(stdout, berth.folder,
                                            field_text_or(agent->request, "name", TUNER_LOG_NAME),
                                            field_text(agent->request, "log"), error)
               ? json_object()
               : NULL;
}

json_t *runs_ask(const Agent *agent, GError **error)
{
    g_auto(Berth) berth = berth_enter(agent);
    Driver driver = berth.folder ? claim_driver(berth.folder) : (Driver){0};
    json_t *request = field(agent->request, "request");
    bool is_stop = field_is(request, "do", "stop") && !json_integer_value(field(request, "trial"));
    json_t *reply = NULL;
    if (driver.is_alive)
        reply = control_call(&driver, json_incref(request), is_stop ? NULL : error);
    else if (!is_stop)
        error_set(error, ERROR_MISTAKE, "its tuner has just ended");
    if (!reply && is_stop && driver.is_alive && driver.is_here)
        kill(driver.pid, SIGTERM);
    return reply || !is_stop ? reply : json_object();
}

json_t *runs_note_fetched(const Agent *agent, GError **error)
{
    g_auto(Berth) berth = berth_enter(agent);
    if (!berth.record || number_in(berth.record) != number_in(agent->request))
        return json_object();
    json_object_set_new(berth.record, "is_fetched", json_true());
    return agent_write(berth.record_path, berth.record, error) ? json_object() : NULL;
}

/* Ray's jobs do not outlast the head's Ray. */
json_t *runs_clean(const Agent *agent, GError **error)
{
    g_auto(Berth) berth = berth_enter(agent);
    if (!berth.folder || !setup_is_ray_up())
        return json_object();
    g_autoptr(Experiment) experiment = experiment_open(berth.folder, error);
    g_autoptr(Claim) claim = experiment ? claim_borrow(berth.folder, error) : NULL;
    guint n_jobs = 0;
    return claim && remote_clean(experiment->spec, berth.folder, experiment->uid, &n_jobs, error)
               ? json_pack("{si}", "jobs", n_jobs)
               : NULL;
}
