/* The tuner's job as the user's machine sees it. SageMaker says whether it lives, and S3 the rest.
 */
#include "outpost/kind.h"

#include "backends/remote/remote.h"
#include "backends/sagemaker/aboard.h"
#include "backends/sagemaker/bill.h"
#include "backends/sagemaker/description.h"
#include "base/clock.h"
#include "base/fields.h"
#include "base/number.h"
#include "base/text.h"
#include "outpost/sagemaker/start.h"
#include "store/home.h"
#include "trial/statement.h"

#include <unistd.h>

/* How long after a lost reply the job may still appear. */
static const double SETTLE_S = 60;
static const double ANSWER_PATIENCE_S = 60;
enum { ANSWER_POLL_US = 300000 };

static Line *line_to(const Experiment *experiment, const Away *away, GError **error)
{
    return line_open(experiment, field_text(away->own, "region"), error);
}

static double number_at(const json_t *object, const char *path)
{
    return json_number_value(field(object, path));
}

static double billed_s(const json_t *job)
{
    if (field(job, "BillableTimeInSeconds") || !field(job, "TrainingStartTime"))
        return number_at(job, "BillableTimeInSeconds");
    double end_s =
        field(job, "TrainingEndTime") ? number_at(job, "TrainingEndTime") : clock_unix_s();
    return fmax(end_s - number_at(job, "TrainingStartTime"), 0);
}

static bool write_cost(const char *folder, const Away *away, const json_t *job, GError **error)
{
    double own = number_at(away->own, "rate") * billed_s(job);
    g_autofree char *path = g_build_filename(folder, STATEMENT_COST_NAME, NULL);
    return (!field(away->own, "cost") ||
            g_file_set_contents(path, number_exact(number_at(away->own, "cost") + own).text, -1,
                                error)) &&
           (away->stage == AWAY_ALIVE ||
            fare_write(folder, (Fare){.earlier = number_at(away->own, "earlier") + own}, error));
}

static void take_news(Away *away, const json_t *news, const json_t *job)
{
    const char *const kept[] = {"cost", "store", "capacity"};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (field(news, kept[i]))
            json_object_set(away->own, kept[i], field(news, kept[i]));
    away->heard_unix_s = number_at(news, "heard");
    g_autofree char *wait = description_explain_wait(job);
    text_take(&away->delay, json_is_true(field(news, "has_begun"))
                                ? NULL
                                : g_strconcat("the tuner has not begun, and ", wait, NULL));
}

static void take_end(Away *away, const json_t *news, const json_t *job)
{
    const char *stage = field_text_or(job, "SecondaryStatus", "");
    bool is_failed = field_is(job, "TrainingJobStatus", "Failed");
    bool has_begun = json_is_true(field(news, "has_begun"));
    away->stage = AWAY_ENDED;
    away->status = field(news, "status") ? (int)number_at(news, "status") : -1;
    away->unstored_state = !is_failed ? RUN_STOPPED : has_begun ? RUN_CRASHED : RUN_FAILED;
    text_set(&away->delay, NULL);
    text_set(&away->reason, g_str_equal(stage, "MaxRuntimeExceeded")
                                ? "its job reached its time limit"
                                : field_text_or(news, "reason", field_text(job, "FailureReason")));
}

static bool look_for_unseen(const Line *line, Away *away, GError **error)
{
    if (json_is_true(field(away->own, "is_made")))
        return fail(error, ERROR_FAILED,
                    "SageMaker in %s knows no such job; are these the same account's credentials?",
                    aws_region(line->aws));
    if (clock_unix_s() > number_at(away->own, "sent") + SETTLE_S) {
        away->stage = AWAY_ENDED;
        away->unstored_state = RUN_FAILED;
        text_set(&away->reason, "its job was never made");
    }
    return true;
}

static bool look(const Experiment *experiment, Away *away, GError **error)
{
    const char *folder = experiment->folder;
    g_autoptr(Line) line = line_to(experiment, away, error);
    json_auto_t *job = NULL, *news = NULL;
    if (!line || !line_describe(line, away->name, &job, error))
        return false;
    if (!job)
        return look_for_unseen(line, away, error);
    json_object_set_new(away->own, "is_made", json_true());
    if (!line_get_json(line, LINE_NEWS, away->name, &news, error))
        return false;

    bool has_ended = description_has_ended(job);
    bool is_stale = news && !json_equal(field(news, "store"), field(away->own, "store"));
    if ((is_stale || has_ended) && !line_pull(line, folder, RESULTS_NAME, error))
        return false;
    take_news(away, news, job);
    if (has_ended) {
        if (!line_pull(line, folder, BILL_NAME, error))
            return false;
        take_end(away, news, job);
        g_autofree char *mark = g_build_filename(folder, REMOTE_MARK_NAME, NULL);
        if (json_is_false(field(news, "has_jobs")))
            unlink(mark);
    }
    return write_cost(folder, away, job, error);
}

static bool fetch_log(const Experiment *experiment, const Away *away, guint trial, GError **error)
{
    g_autoptr(Line) line = line_to(experiment, away, error);
    g_autofree char *start =
        trial ? g_strdup_printf("trials/%u/", trial) : g_strdup(TUNER_LOG_NAME);
    return line && line_pull_logs(line, experiment->folder, start, error);
}

static bool recall(const Experiment *experiment, const Away *away, GError **error)
{
    g_autoptr(Line) line = line_to(experiment, away, error);
    return line && start_check_none_later(line, experiment, away, error) &&
           line_pull_logs(line, experiment->folder, "", error);
}

/* Returns the news that has the answer, or that tells of the tuner's end. */
static json_t *post(Line *line, const Away *away, json_t *request, GError **error)
{
    g_autofree char *id = g_uuid_string_random();
    json_auto_t *letter = json_pack("{ss ss sO}", "id", id, "job", away->name, "request", request);
    if (!line_put_json(line, LINE_REQUEST, letter, error))
        return NULL;
    for (double until_s = clock_steady_s() + ANSWER_PATIENCE_S; clock_steady_s() < until_s;) {
        g_usleep(ANSWER_POLL_US);
        json_auto_t *news = NULL;
        line_get_json(line, LINE_NEWS, away->name, &news, NULL);
        if (news && !field_is(news, "answer.id", id))
            json_object_del(news, "answer");
        if (field(news, "answer") || field(news, "status"))
            return json_incref(news);
    }
    line_remove(line, LINE_REQUEST, NULL);
    error_set(error, ERROR_FAILED, "%s did not answer within %s; `besom logs tuner` may say why",
              away->name, number_duration(ANSWER_PATIENCE_S).text);
    return NULL;
}

/* SageMaker's own stop leaves two minutes, which may be too few to see the trials' jobs end and
 * release their pools. So it is only for a tuner that cannot be asked. */
static json_t *stop(Line *line, const Away *away, json_t *request, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    if (!away->delay)
        g_printerr("besom: asking %s to stop\n", away->name);
    json_auto_t *news = away->delay ? NULL : post(line, away, request, &trouble);
    if (trouble)
        g_printerr("besom: SageMaker is told to stop the job instead, since %s\n",
                   trouble->message);
    if (field(news, "answer.reply") || field(news, "status") ||
        line_ask(line, "StopTrainingJob", json_pack("{ss}", "TrainingJobName", away->name), NULL) ||
        description_is_absent(line->code))
        return json_object();
    error_set(error, ERROR_FAILED, "%s", line->trouble);
    return NULL;
}

static json_t *ask(const Experiment *experiment, const Away *away, json_t *request, GError **error)
{
    if (field_is(request, "do", "capacity") && json_is_object(field(away->own, "capacity")))
        return json_incref(field(away->own, "capacity"));
    g_autoptr(Line) line = line_to(experiment, away, error);
    if (!line)
        return NULL;
    if (field_is(request, "do", "stop") && !number_at(request, "trial"))
        return stop(line, away, request, error);
    if (away->delay || field_is(request, "do", "capacity")) {
        error_set(error, ERROR_FAILED, "%s; try again when `besom status` shows trials",
                  away->delay ? away->delay : "the tuner is not listening");
        return NULL;
    }
    json_auto_t *news = post(line, away, request, error);
    if (news && !field(news, "answer.reply"))
        error_set(error,
                  number_at(news, "answer.code") == ERROR_MISTAKE ? ERROR_MISTAKE : ERROR_FAILED,
                  "%s", field_text_or(news, "answer.error", "its tuner has just ended"));
    return json_incref(field(news, "answer.reply"));
}

const Outpost outpost_sagemaker = {"sagemaker", start_check, start_job, look,
                                   fetch_log,   ask,         recall,    NULL};
