/* A tuner on a cluster's head, as the user's machine sees it. Its Away's own keys are
 *   "site", "cluster", "code"   the site's label, and the two paths as the user gave them
 *   "number"                    of this start, from 1
 *   "store"                     the digest of the copy here
 *   "from", "upto"              the part of its log that is its progress so far */
#include "outpost/cluster/tuner.h"

#include "backends/ray/ray.h"
#include "backends/remote/code.h"
#include "backends/remote/remote.h"
#include "base/clock.h"
#include "base/dist.h"
#include "base/fields.h"
#include "base/text.h"
#include "outpost/cluster/agent.h"
#include "outpost/cluster/cluster.h"
#include "outpost/cluster/machine.h"
#include "outpost/cluster/parcel.h"
#include "outpost/cluster/ssh.h"
#include "outpost/kind.h"
#include "runner/result.h"
#include "store/home.h"
#include "trial/layout.h"
#include "trial/statement.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

Site *tuner_site(const Spec *spec, GError **error)
{
    static Site *site;
    if (!site)
        site = site_open(spec->backend.cluster, error);
    return site && site_survey(site, error) ? site : NULL;
}

static char *check(const Spec *spec, GError **error)
{
    if (head_is_here(spec->backend.cluster)) {
        error_set(error, ERROR_MISTAKE, "this is the cluster's head; leave out --remote");
        return NULL;
    }
    const Site *site = tuner_site(spec, error);
    g_autofree char *dist = site ? dist_find(error) : NULL;
    return dist ? g_strdup("the tuner runs on the cluster's head") : NULL;
}

static json_t *escaped(const char *text)
{
    g_autofree char *ascii = text ? g_uri_escape_string(text, "/", FALSE) : NULL;
    return ascii ? json_string(ascii) : NULL;
}

static json_t *request_about(const char *verb, const Experiment *experiment, const Away *away)
{
    return json_pack("{ss ss sO}", "do", verb, "uid", experiment->uid, "number",
                     field(away->own, "number"));
}

/* For `cluster down`, which fetches what is still noted. */
static bool note_sent(const Site *site, const Experiment *experiment, bool is_sent, GError **error)
{
    g_autofree char *name = g_build_filename(SITE_SENT_NAME, experiment->uid, NULL);
    json_auto_t *sent = json_pack("{so so}", "folder", escaped(experiment->folder), "name",
                                  field_valid_text(experiment->name));
    return site_write(site, name, is_sent ? sent : NULL, error);
}

static GHashTable *gather_files(const Site *site, const Experiment *experiment, GError **error)
{
    g_auto(Code) code = {0};
    if (!code_pack(&code, experiment->spec, experiment->folder, CODE_TAR_GZ, RAY_CODE_BYTES_MAX,
                   error))
        return NULL;
    if (code.remark)
        site_say(site, "%s", code.remark);
    GHashTable *files = ssh_files_new();
    if (code.archive)
        g_hash_table_insert(files, AGENT_CODE_NAME, g_bytes_ref(code.archive));
    const char *const names[] = {CREATED_NAME, RESULTS_NAME, STATEMENT_COST_NAME, TUNER_LOG_NAME};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(experiment->folder, names[i], NULL);
        char *content = NULL;
        gsize size = 0;
        if (g_file_get_contents(path, &content, &size, NULL))
            g_hash_table_insert(files, (char *)names[i], g_bytes_new_take(content, size));
    }
    return files;
}

static json_t *request_start(const Experiment *experiment, const Away *next)
{
    const BackendSpec *backend = &experiment->spec->backend;
    bool names_code = backend->code && !g_str_equal(backend->code, "none");
    json_t *request = request_about("start", experiment, next);
    json_object_update_new(request,
                           json_pack("{so so ss* s{}}", "name", field_valid_text(experiment->name),
                                     "spec", field_valid_text(experiment->spec_yaml), "code",
                                     names_code ? "." : NULL, "env"));
    for (char **name = backend->env; name && *name; name++)
        json_object_set_new(field(request, "env"), *name, escaped(g_getenv(*name)));
    return request;
}

/* The head was taken for gone, as it is with another account's credentials. */
static bool fail_has_newer(const Experiment *experiment, const Away *earlier, GError **error)
{
    Away again = *earlier;
    again.stage = AWAY_ALIVE;
    again.reason = NULL;
    return away_write(&again, experiment->folder, error) &&
           fail(error, ERROR_FAILED, "the head has results of %s that are not here; try again",
                experiment->name);
}

static bool start(const Experiment *experiment, const Away *earlier, Away *next, GError **error)
{
    const char *folder = experiment->folder;
    const BackendSpec *backend = &experiment->spec->backend;
    Site *site = tuner_site(experiment->spec, error);
    g_autoptr(GHashTable) files = site ? gather_files(site, experiment, error) : NULL;
    json_auto_t *standing = files ? site_up(site, error) : NULL;
    if (!standing)
        return false;
    text_set(&next->name, site->head.id);
    next->heard_unix_s = clock_unix_s();
    json_int_t number = 1 + (earlier ? json_integer_value(field(earlier->own, "number")) : 0);
    json_object_update_new(next->own, json_pack("{ss so so* sI}", "site", site->label, "cluster",
                                                escaped(backend->cluster), "code",
                                                escaped(backend->code), "number", number));
    result_forget(folder);
    if (!note_sent(site, experiment, true, error) || !away_write(next, folder, error))
        return false;
    Inquiry inquiry = {request_start(experiment, next), .files = files};
    json_auto_t *answer = ssh_ask(site, &inquiry, error);
    if (field(answer, "has_newer") && earlier)
        return fail_has_newer(experiment, earlier, error);
    if (inquiry.status != 0) {
        g_prefix_error(error, "the tuner may have started, which `besom status` will tell: ");
        return false;
    }
    json_object_set(next->own, "from", field(answer, "told"));
    if (!answer)
        note_sent(site, experiment, false, NULL);
    return away_write(answer ? next : earlier, folder, answer ? error : NULL) && answer;
}

/* A request to the tuner's own head, whose id is `away`'s name. */
typedef struct {
    Site *site;
    bool is_off; /* the head is gone, or it has stopped and was not to be started */
} Line;

static void line_clear(Line *line)
{
    site_free(line->site);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Line, line_clear)

static json_t *line_try(const Line *line, json_t *request, const char *folder, int *status,
                        GError **error)
{
    Inquiry inquiry = {json_incref(request), .folder = folder};
    json_t *answer = ssh_ask(line->site, &inquiry, error);
    *status = inquiry.status;
    return answer;
}

/* The cloud is asked only when no connection is open, and ssh may do without it. A head that has
 * stopped is started if there is a `purpose`. Takes over `request`. */
static json_t *line_ask(Line *line, const Experiment *experiment, const Away *away, json_t *request,
                        const char *purpose, GError **error)
{
    json_auto_t *owned = request;
    if (!line->site && !(line->site = site_recall(field_text_or(away->own, "site", ""), error)))
        return NULL;
    Site *site = line->site;
    int status = 0;
    bool is_known = g_strcmp0(site->head.id, away->name) == 0 && ssh_address(site);
    if (is_known && ssh_is_connected(site)) {
        json_t *answer = line_try(line, owned, experiment->folder, &status, error);
        if (status != SSH_UNREACHABLE)
            return answer;
        g_clear_error(error);
    }
    CloudMachine known = cloud_machine_copy(&site->head);
    bool is_listed = site_list(site, error), is_there = g_strcmp0(site->head.id, away->name) == 0;
    json_t *answer = NULL;
    if (is_listed && is_there) {
        line->is_off = !purpose && site->head.state != MACHINE_RUNNING;
        if (!line->is_off && machine_wake(site, purpose, error))
            answer = line_try(line, owned, experiment->folder, &status, error);
    } else if (is_known) {
        cloud_machine_clear(&site->head);
        site->head = cloud_machine_copy(&known);
        if ((answer = line_try(line, owned, experiment->folder, &status, NULL)))
            g_clear_error(error);
    }
    line->is_off |= is_listed && !is_there && !answer;
    cloud_machine_clear(&known);
    return answer;
}

static bool end_unheard(Away *away, RunState state, const char *reason)
{
    away->stage = AWAY_ENDED;
    away->unstored_state = state;
    text_set(&away->reason, reason);
    return true;
}

static bool take_end(Line *line, const Experiment *experiment, Away *away, GError **error)
{
    int fd = open(experiment->folder, O_RDONLY | O_CLOEXEC);
    bool is_safe = fd >= 0 && syncfs(fd) == 0;
    if (fd >= 0)
        close(fd);
    if (!is_safe)
        return fail_errno(error, "cannot write to %s", experiment->folder);
    json_auto_t *answer = line_ask(line, experiment, away,
                                   request_about("fetched", experiment, away), "again", error);
    if (!answer || !note_sent(line->site, experiment, false, error))
        return false;
    RunResult result = {0};
    gint64 told = 0;
    if (!result_read(experiment->folder, &result, &told))
        return end_unheard(away, RUN_CRASHED, "it was killed, or the head was stopped under it");
    g_autoptr(Experiment) fetched = experiment_open(experiment->folder, NULL);
    Tally tally = {0};
    if (fetched)
        experiment_tally(fetched, &tally, NULL);
    away->stage = AWAY_ENDED;
    away->status = result_exit_status(&result, tally.best.is_scored);
    text_take(&away->reason, result.trouble);
    json_object_set_new(away->own, "upto", json_integer(told));
    return true;
}

static bool look(const Experiment *experiment, Away *away, GError **error)
{
    const char *folder = experiment->folder;
    g_auto(Line) line = {0};
    g_autofree char *log = parcel_mark(folder, TUNER_LOG_NAME);
    g_autofree char *mark = g_build_filename(folder, REMOTE_MARK_NAME, NULL);
    json_t *request = request_about("look", experiment, away);
    json_object_update_new(request,
                           json_pack("{ss sO*}", "log", log, "store", field(away->own, "store")));
    json_auto_t *news = line_ask(&line, experiment, away, request, "to fetch the results", error);
    if (line.is_off) {
        unlink(mark);
        return end_unheard(away, RUN_CRASHED, "the head is gone, with what was not fetched");
    }
    if (!news)
        return false;
    json_int_t number = json_integer_value(field(away->own, "number"));
    if (!field(news, "is_alive")) {
        json_object_set_new(away->own, "number", json_integer(number - 1));
        return end_unheard(away, RUN_FAILED, "it never began") &&
               note_sent(line.site, experiment, false, error);
    }
    bool is_alive = json_is_true(field(news, "is_alive"));
    away->heard_unix_s = is_alive ? clock_unix_s() : json_number_value(field(news, "heard"));
    json_object_update_new(away->own,
                           json_pack("{sO sO sO}", "store", field(news, "store"), "number",
                                     field(news, "number"), "upto", field(news, "log_size")));
    if (json_is_true(field(news, "has_jobs")))
        g_file_set_contents(mark, "", 0, NULL);
    else
        unlink(mark);
    return is_alive || take_end(&line, experiment, away, error);
}

/* After its end they are all here. The tuner's own comes with each look. */
static bool fetch_log(const Experiment *experiment, const Away *away, guint trial, GError **error)
{
    if (away->stage != AWAY_ALIVE || trial == 0)
        return true;
    g_auto(Line) line = {0};
    g_autofree char *folder = trial_folder_path(".", trial), *name = trial_log_path(folder);
    g_autofree char *log = parcel_mark(experiment->folder, name);
    json_t *request = request_about("log", experiment, away);
    json_object_update_new(request, json_pack("{ss ss}", "name", name, "log", log));
    json_auto_t *answer = line_ask(&line, experiment, away, request, NULL, error);
    return answer || line.is_off;
}

static json_t *ask(const Experiment *experiment, const Away *away, json_t *request, GError **error)
{
    g_auto(Line) line = {0};
    g_autoptr(GError) trouble = NULL;
    json_t *whole = request_about("ask", experiment, away);
    json_object_set(whole, "request", request);
    json_t *answer = line_ask(&line, experiment, away, whole, NULL, &trouble);
    if (line.is_off)
        error_set(error, ERROR_MISTAKE, "its tuner has just ended");
    else if (!answer)
        g_propagate_error(error, g_steal_pointer(&trouble));
    return answer;
}

static bool clean(const Experiment *experiment, guint *n_jobs, GError **error)
{
    const Away *away = experiment->away;
    g_auto(Line) line = {0};
    json_auto_t *answer =
        line_ask(&line, experiment, away, request_about("clean", experiment, away), NULL, error);
    *n_jobs = json_integer_value(field(answer, "jobs"));
    g_autofree char *mark = g_build_filename(experiment->folder, REMOTE_MARK_NAME, NULL);
    if (answer || line.is_off)
        unlink(mark);
    return answer || line.is_off;
}

const Outpost outpost_cluster = {"the cluster", check, start, look, fetch_log, ask, NULL, clean};

char *tuner_own_path(const Away *away, const char *key)
{
    return g_uri_unescape_string(field_text(away->own, key), NULL);
}

char *tuner_read_progress(const char *folder, const Away *away, gint64 *at)
{
    g_autofree char *path = g_build_filename(folder, TUNER_LOG_NAME, NULL);
    *at = MAX(*at, json_integer_value(field(away->own, "from")));
    gint64 size = MAX(json_integer_value(field(away->own, "upto")) - *at, 0);
    char *text = g_malloc0(size + 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = pread(fd, text, size, *at);
    *at += MAX(count, 0);
    if (fd >= 0)
        close(fd);
    return text;
}
