#include "outpost/outpost.h"

#include "backends/remote/remote.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "base/tree.h"
#include "control/control.h"
#include "control/request_form.h"
#include "fleet/head.h"
#include "outpost/cluster/tuner.h"
#include "outpost/kind.h"
#include "store/home.h"
#include "store/writer.h"
#include "trial/rerun.h"

#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <unistd.h>

static const double LOOK_PAUSE_S = 1;

static const Outpost *outpost_for(const Spec *spec, GError **error)
{
    if (spec->backend.kind == BACKEND_SAGEMAKER)
        return &outpost_sagemaker;
    if (spec->backend.cluster)
        return &outpost_cluster;
    error_set(error, ERROR_MISTAKE,
              "--remote runs the tuner as a SageMaker job, and the back end is %s; --detach runs "
              "it in the background here",
              backend_kind_name(spec->backend.kind));
    return NULL;
}

/* One command's turn at the copy, so that a slow fetch cannot overwrite what came after it. */
typedef struct {
    int lock_fd;
    Experiment *experiment;
    const Outpost *outpost;
} Visit;

static void visit_clear(Visit *visit)
{
    experiment_free(visit->experiment);
    if (visit->lock_fd >= 0)
        close(visit->lock_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_clear)

/* A file system that cannot lock a folder only loses that guard. */
static Visit visit_begin(const char *folder)
{
    Visit visit = {.lock_fd = open(folder, O_RDONLY | O_CLOEXEC)};
    flock(visit.lock_fd, LOCK_EX);
    return visit;
}

static bool visit_open(Visit *visit, const char *folder, GError **error)
{
    return (visit->experiment = experiment_open(folder, error)) &&
           (visit->outpost = outpost_for(visit->experiment->spec, error));
}

bool outpost_is_needed(const Spec *spec)
{
    return spec->backend.cluster && !head_is_here(spec->backend.cluster);
}

const Supply *outpost_supply(const Spec *spec, GError **error)
{
    static Head *head;
    if (outpost_is_needed(spec)) {
        const Site *site = tuner_site(spec, error);
        return site ? &site->supply : NULL;
    }
    g_autofree char *folder = g_path_get_dirname(spec->backend.cluster);
    head = head ? head : head_open(folder, error);
    return head ? &head->supply : NULL;
}

char *outpost_check(const Spec *spec, GError **error)
{
    const Outpost *outpost = outpost_for(spec, error);
    return outpost ? outpost->check(spec, error) : NULL;
}

bool outpost_settle_store(const char *folder, const Claim *claim, const Spec *spec,
                          const Experiment *shown, const GPtrArray *lessons, GError **error)
{
    g_autofree char *directory = g_get_current_dir();
    StoreWriter *writer = store_writer_open(folder, claim, spec, directory, lessons, error);
    if (!writer)
        return false;
    if (shown)
        store_writer_put_run(writer,
                             &(RunUpdate){shown->state == RUN_CRASHED ? RUN_RUNNING : shown->state,
                                          shown->elapsed_s, .note = shown->note});
    store_writer_free(writer);
    return home_is_published(folder) ||
           fail(error, ERROR_FAILED, "cannot write %s/" RESULTS_NAME "; is the disk full?", folder);
}

static bool start(Visit *visit, const char *folder, GError **error)
{
    if (!visit_open(visit, folder, error))
        return false;
    g_autofree char *directory = g_get_current_dir();
    g_autoptr(Away) earlier = away_read(folder), next = away_new(visit->outpost->name, directory);
    return visit->outpost->start(visit->experiment, earlier, next, error);
}

bool outpost_begin(const char *folder, const Spec *spec, const GPtrArray *lessons, GError **error)
{
    g_auto(Visit) visit = visit_begin(folder);
    g_autoptr(Claim) claim = claim_take(folder, error);
    if (!claim || !home_clear(folder, error))
        return false;
    if (outpost_settle_store(folder, claim, spec, NULL, lessons, error) &&
        home_announce(folder, error) && start(&visit, folder, error))
        return true;
    g_autoptr(Away) away = away_read(folder);
    if (!away)
        tree_remove(folder, NULL);
    return false;
}

/* Fails if a whole run has come and gone since `shown` was opened. */
static Claim *claim_as_shown(const Experiment *shown, GError **error)
{
    g_autoptr(Claim) claim = claim_take(shown->folder, error);
    g_autoptr(Away) away = claim && shown->away ? away_read(shown->folder) : NULL;
    if (away &&
        (away->stage != shown->away->stage || !g_str_equal(away->name, shown->away->name))) {
        error_set(error, ERROR_MISTAKE, "%s has just changed; try again", shown->name);
        return NULL;
    }
    while (claim && !claim_await_keepers(claim, CLAIM_BEAT_S))
        g_printerr("besom: waiting for the last processes of the earlier run to end\n");
    return g_steal_pointer(&claim);
}

/* In the store, since the tuner there is a plain `besom resume`. */
static bool reopen_trials(const Experiment *experiment, const Claim *claim, const Spec *spec,
                          const GPtrArray *reruns, GError **error)
{
    if (reruns->len == 0)
        return true;
    g_autofree char *directory = g_get_current_dir();
    StoreWriter *writer =
        store_writer_open(experiment->folder, claim, spec, directory, NULL, error);
    if (!writer)
        return false;
    for (guint i = 0; i < reruns->len; i++) {
        g_autoptr(TrialRecord) record = trial_record_copy(reruns->pdata[i], &spec->space);
        rerun_reopen(record, rerun_lacks_checkpoint(spec, experiment->folder, record->id));
        store_writer_put_trial(writer, record, false);
    }
    store_writer_finish(writer);
    g_autoptr(GError) trouble = NULL;
    g_ptr_array_unref(store_writer_take(writer, &trouble));
    store_writer_free(writer);
    return !trouble || fail(error, ERROR_FAILED, "%s", trouble->message);
}

bool outpost_resume(const Experiment *experiment, const Spec *spec, const GPtrArray *reruns,
                    GError **error)
{
    g_auto(Visit) visit = visit_begin(experiment->folder);
    g_autoptr(Claim) claim = claim_as_shown(experiment, error);
    return claim && reopen_trials(experiment, claim, spec, reruns, error) &&
           outpost_settle_store(experiment->folder, claim, spec, experiment, NULL, error) &&
           start(&visit, experiment->folder, error);
}

bool outpost_recall(const Experiment *experiment, GError **error)
{
    const char *folder = experiment->folder;
    g_auto(Visit) visit = visit_begin(folder);
    g_autoptr(Claim) claim =
        visit_open(&visit, folder, error) ? claim_as_shown(experiment, error) : NULL;
    Away recalled = *experiment->away;
    recalled.stage = AWAY_RECALLED;
    return claim && visit.outpost->recall(experiment, experiment->away, error) &&
           outpost_settle_store(folder, claim, experiment->spec, experiment, NULL, error) &&
           away_write(&recalled, folder, error);
}

/* Once, however long a command keeps trying. */
static void warn(const char *folder, const Away *away, const GError *trouble)
{
    static guint warned;
    if (warned == g_str_hash(folder))
        return;
    warned = g_str_hash(folder);
    double age_s = round(fmax(clock_unix_s() - away->heard_unix_s, 1));
    g_autofree char *age = g_strdup_printf(", which is %s old", number_duration(age_s).text);
    g_autofree char *line = g_strdup_printf(
        "there is no word from %s, so this is the last copy%s: %s", away->name,
        away->heard_unix_s && away->stage == AWAY_ALIVE ? age : "", trouble->message);
    g_autofree char *shown = text_printable(line);
    g_printerr("besom: %s\n", shown);
}

static bool is_at(const char *folder, AwayStage stage)
{
    g_autoptr(Away) away = away_read(folder);
    return away && away->stage == stage;
}

static void pace(const char *folder)
{
    static guint last;
    static double last_s;
    if (last == g_str_hash(folder))
        g_usleep((gulong)(fmax(last_s + LOOK_PAUSE_S - clock_steady_s(), 0) * G_USEC_PER_SEC));
    last = g_str_hash(folder);
    last_s = clock_steady_s();
}

bool outpost_refresh(const char *folder)
{
    if (!is_at(folder, AWAY_ALIVE))
        return true;
    pace(folder);
    g_auto(Visit) visit = visit_begin(folder);
    g_autoptr(Away) away = away_read(folder);
    if (!away || away->stage != AWAY_ALIVE)
        return true;
    g_autoptr(GError) trouble = NULL;
    if (visit_open(&visit, folder, &trouble) &&
        visit.outpost->look(visit.experiment, away, &trouble) && away_write(away, folder, &trouble))
        return true;
    warn(folder, away, trouble);
    return false;
}

void outpost_fetch_log(const char *folder, guint trial)
{
    if (!is_at(folder, AWAY_ALIVE) && !is_at(folder, AWAY_ENDED))
        return;
    g_auto(Visit) visit = visit_begin(folder);
    g_autoptr(GError) trouble = NULL;
    const Away *away = visit_open(&visit, folder, NULL) ? visit.experiment->away : NULL;
    if (away && !visit.outpost->fetch_log(visit.experiment, away, trial, &trouble))
        warn(folder, away, trouble);
}

json_t *outpost_ask(const char *folder, const Driver *driver, json_t *request, GError **error)
{
    if (!driver->is_away)
        return control_call(driver, request, error);
    json_auto_t *taken = request;
    g_auto(Visit) visit = {.lock_fd = -1};
    /* Checked here too, since a stop is seen through by force if the tuner does not take it. */
    if (!request_check(taken, error) || !visit_open(&visit, folder, error))
        return NULL;
    if (visit.experiment->away)
        return visit.outpost->ask(visit.experiment, visit.experiment->away, taken, error);
    error_set(error, ERROR_MISTAKE, "its tuner has just ended");
    return NULL;
}

bool outpost_clean(const Experiment *experiment, guint *n_jobs, GError **error)
{
    const Outpost *outpost = experiment->away ? outpost_for(experiment->spec, NULL) : NULL;
    if (outpost && outpost->clean)
        return outpost->clean(experiment, n_jobs, error);
    /* No tuner of it has got as far as its cluster. */
    return outpost_is_needed(experiment->spec) ||
           remote_clean(experiment->spec, experiment->folder, experiment->uid, n_jobs, error);
}

bool outpost_sweep(const char *folder, GError **error)
{
    g_autofree char *mark = g_build_filename(folder, REMOTE_MARK_NAME, NULL);
    if (!is_at(folder, AWAY_ENDED) || access(mark, F_OK) != 0)
        return true;
    g_autoptr(Experiment) experiment = experiment_open(folder, error);
    g_autoptr(Claim) claim = experiment ? claim_borrow(folder, error) : NULL;
    guint n_jobs = 0;
    return claim && outpost_clean(experiment, &n_jobs, error);
}
