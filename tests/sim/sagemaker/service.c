/* What SageMaker, CloudWatch Logs, Service Quotas and S3 say of the fleet. */
#include "world.h"

#include "backends/sagemaker/request.h"
#include "base/fields.h"

#include <stdlib.h>
#include <string.h>

static AwsReply accept_with(json_t *json)
{
    return (AwsReply){AWS_OK, "", g_strdup(""), .json = json};
}

static AwsReply refuse(AwsVerdict verdict, const char *code)
{
    return (AwsReply){verdict, code, g_strdup(code), .trouble = code};
}

static Life *life_in(const json_t *input)
{
    return g_hash_table_lookup(world.by_name, field_text(input, "TrainingJobName"));
}

static char *quota_name(guint type)
{
    const char *spot = world.scenario->is_spot ? "spot " : "";
    return type == ALL_TYPES
               ? g_strdup_printf("Number of instances across all %straining jobs", spot)
               : g_strdup_printf("%s for %straining job usage", type_names[type], spot);
}

static AwsReply refuse_over_quota(guint type, guint instances)
{
    g_autofree char *name = quota_name(type);
    char *message = g_strdup_printf(
        "The account-level service limit '%s' is %u Instances, with current utilization of %u "
        "Instances and a request delta of %u Instances.",
        name, world.scenario->quotas[type], fleet_used(type), instances);
    return (AwsReply){AWS_REFUSED, "ResourceLimitExceeded", message, .trouble = message};
}

static AwsReply create(const json_t *input)
{
    if (life_in(input))
        return refuse(AWS_REFUSED, "ResourceInUse");
    const char *name = field_text(input, "TrainingJobName");
    guint type = 0, instances = json_integer_value(field(input, "ResourceConfig.InstanceCount"));
    while (!field_is(input, "ResourceConfig.InstanceType", type_names[type]))
        type++;
    promises_check_create(name, type);
    int full = fleet_find_pool(type) ? -1 : fleet_find_full(type, instances);
    bool is_known = world.has_read_quotas ||
                    (full >= 0 ? world.was_refused[full]
                               : world.was_refused[type] || world.was_refused[ALL_TYPES]);
    world.figures.n_creates += is_known;
    world.figures.n_refused += is_known && full >= 0;
    if (full >= 0) {
        world.was_refused[full] = true;
        return refuse_over_quota(full, instances);
    }
    fleet_create(name, type,
                 json_number_value(field(input, "ResourceConfig.KeepAlivePeriodInSeconds")));
    return accept_with(json_object());
}

typedef struct {
    const char *status, *secondary;
    double since_s;
} Status;

static Status status_at(const Life *life, double at_s)
{
    static const char *const ends[] = {
        [END_COMPLETED] = "Completed", [END_STOPPED] = "Stopped", [END_NO_CAPACITY] = "Failed"};
    const Status latest_first[] = {{ends[life->end], ends[life->end], life->ended_s},
                                   {"Stopping", "Stopping", life->stopped_s},
                                   {"InProgress", "Interrupted", life->interrupted_s},
                                   {"InProgress", "Uploading", life->exited_s},
                                   {"InProgress", "Training", life->training_s},
                                   {"InProgress", "Downloading", life->billed_s}};
    for (size_t i = 0; i < G_N_ELEMENTS(latest_first); i++)
        if (at_s >= latest_first[i].since_s)
            return latest_first[i];
    return (Status){"InProgress", life->end == END_NO_CAPACITY ? "Pending" : "Starting",
                    life->created_s};
}

static json_t *summarise(const Life *life, double at_s)
{
    Status status = status_at(life, at_s);
    json_t *job = json_pack("{ss ss ss sf sf}", "TrainingJobName", life->name, "TrainingJobStatus",
                            status.status, "SecondaryStatus", status.secondary, "CreationTime",
                            clock_to_unix_s(life->created_s), "LastModifiedTime",
                            clock_to_unix_s(status.since_s));
    const char *pool = at_s < life->ended_s        ? "InUse"
                       : at_s < life->pool_ended_s ? "Available"
                       : life->heir                ? "Reused"
                                                   : "Terminated";
    if (life->keep_alive_s)
        json_object_set_new(job, "WarmPoolStatus",
                            json_pack("{ss ss*}", "Status", pool, "ReusedByJob",
                                      at_s < life->pool_ended_s ? NULL : life->heir));
    return job;
}

/* The token is the place at which the next page begins. */
static AwsReply list(const json_t *input)
{
    double now_s = clock_steady_s();
    double after_unix_s = json_number_value(field(input, "CreationTimeAfter"));
    const char *part = field_text_or(input, "NameContains", "");
    const char *token = field_text(input, "NextToken");
    json_t *jobs = json_array(), *page = json_pack("{so}", "TrainingJobSummaries", jobs);
    for (guint at = token ? strtoul(token, NULL, 10) : world.lives->len; at > 0; at--) {
        const Life *life = world.lives->pdata[at - 1];
        if (clock_to_unix_s(life->created_s) <= after_unix_s)
            break;
        if ((json_int_t)json_array_size(jobs) == json_integer_value(field(input, "MaxResults"))) {
            json_object_set_new(page, "NextToken", json_sprintf("%u", at));
            break;
        }
        if (strstr(life->name, part) && now_s >= life->created_s + life->listing_lag_s &&
            (life->trial || world.scenario->others != OTHERS_UNLISTED))
            json_array_append_new(jobs, summarise(life, now_s - life->listing_lag_s));
    }
    return accept_with(page);
}

static void put_if(bool is_so, json_t *object, const char *key, double number)
{
    if (is_so)
        json_object_set_new(object, key, json_real(number));
}

static AwsReply describe(const json_t *input)
{
    const Life *life = life_in(input);
    if (!life)
        return refuse(AWS_REFUSED, "ValidationException");
    if (!life->trial && world.scenario->others != OTHERS_VISIBLE)
        return refuse(AWS_DENIED, "AccessDeniedException");
    double now_s = clock_steady_s();
    bool has_ended = now_s >= life->ended_s, is_billed = now_s >= life->billed_s;
    json_t *job = summarise(life, now_s);
    json_object_update_new(job, json_pack("{s{ss si sf} sb}", "ResourceConfig", "InstanceType",
                                          type_names[life->type], "InstanceCount", life->instances,
                                          "KeepAlivePeriodInSeconds", life->keep_alive_s,
                                          "EnableManagedSpotTraining", world.scenario->is_spot));
    json_t *transitions = field_list(job, "SecondaryStatusTransitions");
    const double times_s[] = {life->created_s, life->training_s, life->interrupted_s};
    for (size_t i = 0; i < G_N_ELEMENTS(times_s) && now_s >= times_s[i]; i++)
        json_array_append_new(transitions,
                              json_pack("{ss}", "Status", status_at(life, times_s[i]).secondary));
    put_if(is_billed, job, "TrainingStartTime", clock_to_unix_s(life->billed_s));
    put_if(has_ended, job, "TrainingEndTime", clock_to_unix_s(life->ended_s));
    put_if(has_ended && is_billed, job, "BillableTimeInSeconds", round(life_billed_s(life, now_s)));
    put_if(life->keep_alive_s && now_s >= life->pool_ended_s, field(job, "WarmPoolStatus"),
           "ResourceRetainedBillableTimeInSeconds", round(life_pool_s(life, now_s)));
    if (has_ended && life->end == END_NO_CAPACITY)
        json_object_set_new(job, "FailureReason",
                            json_string("CapacityError: Unable to provision requested capacity"));
    return accept_with(job);
}

static AwsReply stop(const json_t *input)
{
    Life *life = life_in(input);
    if (!life || clock_steady_s() >= life->ended_s)
        return refuse(AWS_REFUSED, "ValidationException");
    g_assert_cmpuint(life->trial, >, 0);
    fleet_stop(life);
    return accept_with(json_object());
}

static AwsReply release_pool(const json_t *input)
{
    Life *life = life_in(input);
    double now_s = clock_steady_s();
    if (now_s < life->ended_s || now_s >= life->pool_ended_s)
        return refuse(AWS_REFUSED, "ValidationException");
    life->pool_ended_s = now_s;
    return accept_with(json_object());
}

static const Life *life_of_stream(const char *stream)
{
    g_autofree char *name = g_strndup(stream, strcspn(stream, "/"));
    return g_hash_table_lookup(world.by_name, name);
}

static AwsReply find_streams(const json_t *input)
{
    const char *prefix = field_text(input, "logStreamNamePrefix");
    const Life *life = life_of_stream(prefix);
    return accept_with(life && clock_steady_s() >= life->training_s + life->log_lag_s
                           ? json_pack("{s[{ss+}]}", "logStreams", "logStreamName", prefix, "1")
                           : json_object());
}

/* The script's mark, a line for each epoch, and its last mark. NULL for one that is not there. */
static json_t *log_line(const Life *life, guint number)
{
    double until_s = fmin(clock_steady_s() - life->log_lag_s, life->interrupted_s);
    guint n_epochs = fmin((life->exited_s - life->training_s) / life->epoch_s, EPOCHS);
    double printed_s =
        number <= n_epochs ? life->training_s + number * life->epoch_s : life->exited_s;
    if (number > n_epochs + 1 || printed_s > until_s)
        return NULL;
    if (number == 0)
        return json_sprintf("[%s" REQUEST_BEGINS, life->name);
    if (number <= n_epochs)
        return json_sprintf("epoch=%u loss=%f", number, life->final_loss + 1.0 / number);
    return json_sprintf("[%s" REQUEST_ENDS "%d]", life->name, n_epochs < EPOCHS ? 143 : 0);
}

static AwsReply read_log(const json_t *input)
{
    const Life *life = life_of_stream(field_text(input, "logStreamName"));
    guint next = strtoul(field_text_or(input, "nextToken", "0"), NULL, 10);
    json_t *events = json_array();
    for (json_t *line; (line = log_line(life, next)); next++)
        json_array_append_new(events, json_pack("{so}", "message", line));
    return accept_with(
        json_pack("{so so}", "events", events, "nextForwardToken", json_sprintf("%u", next)));
}

static AwsReply list_quotas(const json_t *input G_GNUC_UNUSED)
{
    if (world.scenario->hides_quotas)
        return refuse(AWS_DENIED, "AccessDeniedException");
    json_t *quotas = json_array();
    for (guint type = 0; type <= ALL_TYPES; type++) {
        g_autofree char *name = quota_name(type);
        if (world.scenario->quotas[type])
            json_array_append_new(quotas, json_pack("{ss si}", "QuotaName", name, "Value",
                                                    world.scenario->quotas[type]));
    }
    return accept_with(json_pack("{so}", "Quotas", quotas));
}

/* The file gives the prices. */
static AwsReply list_products(const json_t *input G_GNUC_UNUSED)
{
    return refuse(AWS_DENIED, "AccessDeniedException");
}

static AwsReply put_object(const json_t *uri)
{
    g_hash_table_add(world.objects, g_strdup(json_string_value(uri)));
    return accept_with(NULL);
}

static AwsReply delete_object(const json_t *uri)
{
    g_hash_table_remove(world.objects, json_string_value(uri));
    return accept_with(NULL);
}

static AwsReply list_objects(const json_t *prefix)
{
    json_t *found = json_array();
    g_autoptr(GList) all = g_hash_table_get_keys(world.objects);
    for (const GList *at = all; at; at = at->next)
        if (g_str_has_prefix(at->data, json_string_value(prefix)))
            json_array_append_new(found, json_pack("{ss}", "uri", at->data));
    return accept_with(found);
}

AwsReply service_answer(const char *operation, const json_t *input)
{
    static const struct {
        const char *name;
        AwsReply (*answer)(const json_t *input);
    } operations[] = {
        {"GetLogEvents", read_log},          {"DescribeLogStreams", find_streams},
        {"ListTrainingJobs", list},          {"DescribeTrainingJob", describe},
        {"CreateTrainingJob", create},       {"StopTrainingJob", stop},
        {"UpdateTrainingJob", release_pool}, {"ListServiceQuotas", list_quotas},
        {"GetProducts", list_products},      {"PutObject", put_object},
        {"DeleteObject", delete_object},     {"ListObjects", list_objects},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
        if (g_str_equal(operation, operations[i].name))
            return operations[i].answer(input);
    g_error("the simulated AWS has no %s", operation);
}
