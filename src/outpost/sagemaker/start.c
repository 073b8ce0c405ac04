#include "outpost/sagemaker/start.h"

#include "backends/remote/code.h"
#include "backends/remote/remote.h"
#include "backends/sagemaker/aboard.h"
#include "backends/sagemaker/bill.h"
#include "backends/sagemaker/request.h"
#include "backends/sagemaker/uploads.h"
#include "base/clock.h"
#include "base/dist.h"
#include "base/fields.h"
#include "base/number.h"
#include "base/text.h"
#include "outpost/outpost.h"
#include "store/home.h"
#include "trial/layout.h"

#include <math.h>
#include <unistd.h>

#define TYPE_DEFAULT "ml.m5.large"
#define KIT_FOLDER UPLOADS_FOLDER "tuner/"
#define BUILD_NAME "besom.tar.gz"

/* Process 1 would ignore a stop that came while the build is unpacked. */
#define ENTRY_SCRIPT                                                                               \
    "trap exit TERM; mkdir -p /tmp/besom && cd /tmp/besom && tar -xzf " SAGEMAKER_CHANNELS_DIR     \
    "/" KIT_CHANNEL "/" BUILD_NAME " && exec " DIST_PROGRAM " " OUTPOST_SAGEMAKER_ROLE

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S, VOLUME_GB = 10, CREATE_TRIES = 3 };
/* The first is what an account may ask for until it has that quota raised. */
enum { RUNTIME_S_USUAL = 5 * DAY_S, RUNTIME_S_MAX = 28 * DAY_S };

static char *type_of(const Spec *spec)
{
    return spec->backend.tuner_instance_type ? spec->backend.tuner_instance_type : TYPE_DEFAULT;
}

/* 0 when there is no price. */
static double read_rate(const Spec *spec, GError **error)
{
    Spec tuners = *spec;
    char *price = spec->backend.tuner_price;
    tuners.backend.instance_types = (char *[]){type_of(spec), NULL};
    tuners.backend.prices = price ? (char *[]){price, NULL} : NULL;
    tuners.backend.instance_count = 1;
    g_autoptr(GError) trouble = NULL;
    double rate = sagemaker_highest_rate(&tuners, &trouble);
    if (trouble && spec->budget.cost) {
        g_autoptr(GString) message = g_string_new(trouble->message);
        g_string_replace(message, "price_per_hour", "tuner_price_per_hour", 1);
        error_set(error, trouble->code, "the cost budget cannot be kept: %s", message->str);
    }
    return trouble ? 0 : rate;
}

char *start_check(const Spec *spec, GError **error)
{
    g_autofree char *dist = dist_find(error);
    if (!dist)
        return NULL;
    if (spec->budget.cost && isnan(sagemaker_highest_rate(spec, error))) {
        g_prefix_error(error, "the cost budget cannot be kept: ");
        return NULL;
    }
    double rate = read_rate(spec, error);
    if (rate == 0 && spec->budget.cost)
        return NULL;
    return g_strdup_printf("the tuner runs as a job of its own on %s, %s%s%s", type_of(spec),
                           rate ? "at " : "whose price is not known, so the cost leaves it out",
                           rate ? number_dollars(rate * HOUR_S).text : "", rate ? " an hour" : "");
}

static json_int_t next_number(const Away *earlier)
{
    return 1 + (earlier ? json_integer_value(field(earlier->own, "number")) : 0);
}

/* Not besom-UID-*, which a tuner would take for a stray. */
static char *next_name(const Experiment *experiment, const Away *earlier)
{
    return g_strdup_printf("besom-tuner-%s-%lld", experiment->uid, next_number(earlier));
}

bool start_check_none_later(Line *line, const Experiment *experiment, const Away *earlier,
                            GError **error)
{
    g_autofree char *name = next_name(experiment, earlier);
    json_auto_t *job = NULL;
    return line_describe(line, name, &job, error) &&
           (!job || fail(error, ERROR_MISTAKE,
                         "another copy of %s has started the job %s, so this one is out of date; "
                         "go on from that copy",
                         experiment->folder, name));
}

/* Past the time budget there is an hour for the job's start and for the trials' stops. */
static json_int_t runtime_s(const Experiment *experiment)
{
    const Spec *spec = experiment->spec;
    if (!spec->budget.time_s)
        return RUNTIME_S_USUAL;
    double left_s = fmax(spec->budget.time_s - experiment->elapsed_s, 0);
    return (json_int_t)fmin(ceil(left_s + spec->backend.stop_allowance_s) + HOUR_S, RUNTIME_S_MAX);
}

static json_t *request_for_tuner(const Line *line, const Experiment *experiment, const char *name)
{
    const Spec *spec = experiment->spec;
    json_t *request = request_base(spec, line->prefix, name);
    json_t *algorithm = field(request, "AlgorithmSpecification");
    if (spec->backend.tuner_image)
        json_object_set_new(algorithm, "TrainingImage", json_string(spec->backend.tuner_image));
    json_object_set_new(algorithm, "ContainerEntrypoint",
                        json_pack("[sss]", "sh", "-c", ENTRY_SCRIPT));
    json_object_set_new(request, "ResourceConfig",
                        json_pack("{ss si si}", "InstanceType", type_of(spec), "InstanceCount", 1,
                                  "VolumeSizeInGB", VOLUME_GB));
    json_object_set_new(request, "StoppingCondition",
                        json_pack("{sI}", "MaxRuntimeInSeconds", runtime_s(experiment)));
    g_autofree char *kit = line_uri(line, KIT_FOLDER), *folder = line_uri(line, LINE_FOLDER);
    request_add_channel(request, KIT_CHANNEL, kit);
    request_add_channel(request, FOLDER_CHANNEL, folder);
    return request;
}

/* The trials fetch the code and `env` themselves, so neither passes through the tuner's job. */
static bool send_kit(Line *line, const Experiment *experiment, const Away *next, GError **error)
{
    EngineSetup setup = {experiment->spec, experiment->folder, line->prefix, .loop = line->loop};
    Uploads *uploads = uploads_new(&setup, line->aws, error);
    if (!uploads)
        return false;
    json_auto_t *orders = json_pack("{so ss sO sO ss*}", "name", field_valid_text(experiment->name),
                                    "job", next->name, "region", field(next->own, "region"), "rate",
                                    field(next->own, "rate"), "supplies", uploads_uri(uploads));
    bool is_sent = uploads_are_sent(uploads);
    if (!is_sent) {
        uploads_send(uploads, line_hear, line);
        is_sent = line_wait(line, error);
    }
    uploads_free(uploads);
    g_autofree char *dist = is_sent ? dist_find(error) : NULL;
    g_autoptr(GBytes) build = dist ? code_tar_dist(dist, error) : NULL;
    return build && line_put(line, KIT_FOLDER BUILD_NAME, build, error) &&
           line_put_json(line, KIT_FOLDER ORDERS_NAME, orders, error);
}

/* After a tuner's job, S3 has the logs already, and those here may be behind. */
static bool send_folder(Line *line, const char *folder, const Away *earlier, GError **error)
{
    const char *const names[] = {CREATED_NAME, RESULTS_NAME, BILL_NAME, FARE_NAME};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!line_push(line, folder, names[i], error))
            return false;
    json_auto_t *sizes = json_object();
    return (earlier && earlier->stage == AWAY_ENDED) || line_push_logs(line, folder, sizes, error);
}

typedef enum { MAKING_DONE, MAKING_REFUSED, MAKING_DOUBTFUL } Making;

/* SageMaker takes a name once, so asking again is harmless. */
static Making create(Line *line, const Experiment *experiment, const char *name, GError **error)
{
    bool is_doubtful = false;
    for (int try = 0; try == 0 || (is_doubtful && try < CREATE_TRIES); try++) {
        bool is_made =
            line_ask(line, "CreateTrainingJob", request_for_tuner(line, experiment, name), NULL);
        is_doubtful |= line->verdict == AWS_UNSURE || line->follows_lost_reply;
        if (is_made || (is_doubtful && g_str_equal(line->code, "ResourceInUse")))
            return MAKING_DONE;
    }
    if (is_doubtful)
        error_set(error, ERROR_FAILED,
                  "the job %s may or may not have been made, which `besom status` will tell: %s",
                  name, line->trouble);
    else if (g_str_equal(line->code, "ResourceLimitExceeded"))
        error_set(error, ERROR_CAPACITY,
                  "the tuner's own job on %s does not fit a quota; raise that, or choose another "
                  "tuner_instance_type: %s",
                  type_of(experiment->spec), line->trouble);
    else
        error_set(error, line->verdict == AWS_LOGGED_OUT ? ERROR_FAILED : ERROR_MISTAKE,
                  "the tuner's own job cannot be made: %s", line->trouble);
    return is_doubtful ? MAKING_DOUBTFUL : MAKING_REFUSED;
}

static bool describe_next(Line *line, const Experiment *experiment, const Away *earlier, Away *next,
                          GError **error)
{
    double rate = read_rate(experiment->spec, error);
    text_take(&next->name, next_name(experiment, earlier));
    next->delay = g_strdup("the tuner's job is being made");
    json_object_update_new(next->own,
                           json_pack("{sI ss sf sf so*}", "number", next_number(earlier), "region",
                                     aws_region(line->aws), "rate", rate, "earlier",
                                     fare_read(experiment->folder).earlier, "cost",
                                     isnan(experiment->cost) ? NULL : json_real(experiment->cost)));
    return rate || !experiment->spec->budget.cost;
}

static Making launch(Line *line, const Experiment *experiment, const Away *earlier, Away *next,
                     GError **error)
{
    const char *folder = experiment->folder;
    if (!send_kit(line, experiment, next, error) || !send_folder(line, folder, earlier, error))
        return MAKING_REFUSED;
    json_object_set_new(next->own, "sent", json_real(clock_unix_s()));
    if (!away_write(next, folder, error))
        return MAKING_REFUSED;
    Making making = create(line, experiment, next->name, error);
    json_object_set_new(next->own, "is_made", json_boolean(making == MAKING_DONE));
    away_write(making == MAKING_REFUSED ? earlier : next, folder, NULL);
    return making;
}

bool start_job(const Experiment *experiment, const Away *earlier, Away *next, GError **error)
{
    g_autoptr(Line) line =
        line_open(experiment, earlier ? field_text(earlier->own, "region") : NULL, error);
    if (!line || !start_check_none_later(line, experiment, earlier, error) ||
        !describe_next(line, experiment, earlier, next, error))
        return false;
    /* First, so that `besom clean` finds the uploads whatever happens. */
    g_autofree char *mark = g_build_filename(experiment->folder, REMOTE_MARK_NAME, NULL);
    bool had_mark = access(mark, F_OK) == 0;
    if (!g_file_set_contents(mark, line->prefix, -1, error))
        return false;
    Making making = launch(line, experiment, earlier, next, error);
    if (making != MAKING_REFUSED || had_mark || g_strcmp0(line->code, "ResourceInUse") == 0)
        return making == MAKING_DONE;

    g_autofree char *uploads = line_uri(line, UPLOADS_FOLDER);
    bool may_have_sent =
        line->verdict != AWS_LOGGED_OUT && !g_str_equal(line->code, "NoSuchBucket");
    if (line_remove(line, UPLOADS_FOLDER, NULL))
        unlink(mark);
    else if (may_have_sent)
        g_printerr("besom: whatever is in %s is left for you to delete\n", uploads);
    if (!earlier)
        line_remove(line, LINE_FOLDER, NULL);
    return false;
}
