#include "outpost/sagemaker/mirror.h"

#include "backends/remote/remote.h"
#include "backends/sagemaker/aboard.h"
#include "backends/sagemaker/bill.h"
#include "base/clock.h"
#include "base/fields.h"
#include "control/control.h"
#include "store/home.h"

#include <math.h>
#include <sys/stat.h>

/* The time that a lost run has spent is read from its last news. */
static const double BEAT_S = 30;

struct Mirror {
    Line *line;
    const char *folder, *job;
    json_t *log_sizes;
    off_t bill_size;
    json_t *news, *sent_news; /* both without `heard` */
    double sent_s;
};

Mirror *mirror_new(Line *line, const char *folder, const char *job)
{
    Mirror *mirror = g_new(Mirror, 1);
    *mirror = (Mirror){line, folder, job, json_object(), .news = json_pack("{ss}", "job", job)};
    line_push_logs(NULL, folder, mirror->log_sizes, NULL);
    return mirror;
}

void mirror_free(Mirror *mirror)
{
    json_decref(mirror->log_sizes);
    json_decref(mirror->news);
    json_decref(mirror->sent_news);
    g_free(mirror);
}

void mirror_note_end(Mirror *mirror, int status, const char *reason)
{
    json_object_update_new(mirror->news, json_pack("{si so*}", "status", status, "reason",
                                                   reason ? field_valid_text(reason) : NULL));
}

static void serve_request(Mirror *mirror, const Driver *driver)
{
    json_auto_t *letter = NULL;
    line_get_json(mirror->line, LINE_REQUEST, mirror->job, &letter, NULL);
    const char *id = field_text(letter, "id");
    if (!id || !field(letter, "request") || field_is(mirror->news, "answer.id", id))
        return;
    g_autoptr(GError) error = NULL;
    json_t *reply = control_call(driver, json_incref(field(letter, "request")), &error);
    json_object_set_new(mirror->news, "answer",
                        reply ? json_pack("{ss so}", "id", id, "reply", reply)
                              : json_pack("{ss si so}", "id", id, "code", error->code, "error",
                                          field_valid_text(error->message)));
}

static void talk_to_tuner(Mirror *mirror)
{
    Driver driver = claim_driver(mirror->folder);
    json_t *capacity =
        driver.is_alive ? control_call(&driver, json_pack("{ss}", "do", "capacity"), NULL) : NULL;
    json_object_set_new(mirror->news, "capacity", capacity ? capacity : json_null());
    if (capacity) {
        json_object_set_new(mirror->news, "has_begun", json_true());
        serve_request(mirror, &driver);
    }
}

static struct stat status_of(const Mirror *mirror, const char *name)
{
    g_autofree char *path = g_build_filename(mirror->folder, name, NULL);
    struct stat status = {0};
    stat(path, &status);
    return status;
}

/* The logs go first, so that whoever sees a trial's end finds its last lines. */
static bool send_store_and_logs(Mirror *mirror, GError **error)
{
    double taken_s = clock_steady_s();
    g_autoptr(Experiment) experiment = experiment_open(mirror->folder, error);
    g_autoptr(GBytes) store = experiment ? experiment_snapshot(experiment, error) : NULL;
    g_clear_pointer(&experiment, experiment_free);
    if (!store || !line_push_logs(mirror->line, mirror->folder, mirror->log_sizes, error))
        return false;
    g_autofree char *checksum = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, store);
    if (!field_is(mirror->news, "store", checksum) &&
        !line_put(mirror->line, LINE_FOLDER RESULTS_NAME, store, error))
        return false;
    json_object_set_new(mirror->news, "store", json_string(checksum));
    aboard_note_saved(mirror->folder, taken_s);
    return true;
}

static bool send_news(Mirror *mirror, GError **error)
{
    if (json_equal(mirror->news, mirror->sent_news) && clock_steady_s() < mirror->sent_s + BEAT_S)
        return true;
    json_auto_t *dated = json_copy(mirror->news);
    json_object_set_new(dated, "heard", json_real(clock_unix_s()));
    if (!line_put_json(mirror->line, LINE_NEWS, dated, error))
        return false;
    json_decref(mirror->sent_news);
    mirror->sent_news = json_copy(mirror->news);
    mirror->sent_s = clock_steady_s();
    return true;
}

bool mirror_update(Mirror *mirror, GError **error)
{
    talk_to_tuner(mirror);
    json_object_set_new(mirror->news, "has_jobs",
                        json_boolean(status_of(mirror, REMOTE_MARK_NAME).st_nlink));
    off_t bill_size = status_of(mirror, BILL_NAME).st_size;
    if (!send_store_and_logs(mirror, error) ||
        (bill_size != mirror->bill_size &&
         !line_push(mirror->line, mirror->folder, BILL_NAME, error)))
        return false;
    mirror->bill_size = bill_size;
    double cost = aboard_cost(mirror->folder);
    if (!isnan(cost))
        json_object_set_new(mirror->news, "cost", json_real(cost));
    return send_news(mirror, error);
}
