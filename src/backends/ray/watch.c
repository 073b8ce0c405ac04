/* What Ray says of one job: how it stands, its log, and how it ended. */
#include "backends/ray/state.h"

#include "backends/ray/ticket.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { READS_MAX = 4, READ_S_MAX = 300 };
/* A quiet log is read less often, and the logs of many jobs share one rate. */
static const double READ_PAUSE_S_MIN = 0.25, READ_PAUSE_S_MAX = 2, READS_PER_S_MAX = 50;
static const double UNREADABLE_S_MAX = 30;
/* A job that has pended for longer is not about to start, so its end is not waited for. */
static const double STARTING_S_MAX = 6;
static const double USUAL_START_S = 2.5; /* which is not worth a word */

static bool has_error(const RayJob *self, const char *type)
{
    return g_str_equal(field_text_or(self->ending, "error_type", ""), type);
}

static bool has_died(const RayJob *self)
{
    return has_error(self, "JOB_SUPERVISOR_ACTOR_DIED") ||
           has_error(self, "JOB_SUPERVISOR_ACTOR_UNKNOWN_FAILURE");
}

static bool has_lost_node(const RayJob *self)
{
    return has_died(self) && strstr(field_text_or(self->ending, "message", ""), "node has died");
}

static void end_as(RayJob *self, OutcomeKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
static void end_as(RayJob *self, OutcomeKind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *detail = g_strdup_vprintf(format, args);
    va_end(args);
    rayjob_set_live(self, false);
    job_on_ended(self->job, (Outcome){kind, .detail = detail});
}

/* The job's own word on its end. Returns whether it had one. */
static bool end_by_verdict(RayJob *self)
{
    const char *verdict = self->excerpt.verdict ? self->excerpt.verdict : "";
    bool has_exited = g_str_has_prefix(verdict, "exit ");
    if (has_exited && g_str_has_suffix(verdict, " unsent")) {
        g_autofree char *remark = g_strdup_printf(
            "not all the files of trial %u reached the head, so its checkpoint may be "
            "incomplete; its log says why",
            self->job->launch.trial);
        jobs_remark(self->ray->setup.jobs, remark);
    }
    if (has_exited || g_str_has_prefix(verdict, "signal ")) {
        rayjob_set_live(self, false);
        job_on_ended(self->job,
                     (Outcome){has_exited ? OUTCOME_EXITED : OUTCOME_SIGNALLED,
                               .code = (int)g_ascii_strtoll(strchr(verdict, ' '), NULL, 10)});
    } else if (g_str_equal(verdict, "limit")) {
        end_as(self, OUTCOME_KILLED, "it reached its job's `time_limit` of %s",
               number_duration(ticket_time_limit_s(self->ray->setup.spec)).text);
    } else {
        return false;
    }
    return true;
}

/* OUTCOME_LOST is for what may well happen again, since only a few of those are free. */
static void end_by_ray(RayJob *self)
{
    const char *message = field_text_or(self->ending, "message", "");
    g_autofree char *gist = ray_api_gist(&self->ray->api, message);
    if (has_died(self) && strstr(message, "running low on memory")) {
        end_as(self, OUTCOME_KILLED,
               "Ray killed it because its node ran out of memory; give `memory`, so that fewer "
               "trials share a node");
    } else if (has_died(self)) {
        end_as(self, OUTCOME_PREEMPTED, "Ray lost its %s",
               has_lost_node(self) ? "node" : "job's supervisor");
    } else if (has_error(self, "JOB_SUPERVISOR_ACTOR_START_TIMEOUT") ||
               has_error(self, "JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE")) {
        end_as(self, OUTCOME_PREEMPTED, "Ray gave up waiting for room for it, so it is sent again");
    } else if (g_str_equal(field_text_or(self->ending, "status", ""), "STOPPED")) {
        end_as(self, OUTCOME_LOST, "someone else stopped its Ray job");
    } else if (!g_strcmp0(self->excerpt.verdict, "terminated")) {
        end_as(self, OUTCOME_PREEMPTED, "its job was sent SIGTERM on its node");
    } else if (self->unreadable_since_s) {
        end_as(self, OUTCOME_LOST, "its job has ended, but its node does not serve its log");
    } else {
        self->ray->code_due_s = 0; /* in case Ray has lost that */
        end_as(self, OUTCOME_LOST, "Ray could not run its job: %s", gist);
    }
}

static void conclude(RayJob *self)
{
    if (!end_by_verdict(self))
        end_by_ray(self);
}

/* The job stays a while, so that Ray gives the next one another GPU. */
static void put_back(RayJob *self, const char *occupation)
{
    Ray *ray = self->ray;
    g_free(ray->occupation);
    ray->occupation = text_printable(occupation);
    ray->n_occupied++;
    leftovers_add(ray, self->job->name, LEFTOVER_PLUG);
    end_as(self, OUTCOME_PREEMPTED, "%s", ray->occupation);
}

static void want_read(RayJob *self)
{
    if (self->is_unread || self->read)
        return;
    self->is_unread = true;
    (self->ending ? g_queue_push_head_link : g_queue_push_tail_link)(&self->ray->unread,
                                                                     &self->link);
}

static void pace_reads(RayJob *self)
{
    self->read_pause_s = self->excerpt.has_news || !self->excerpt.has_begun
                             ? READ_PAUSE_S_MIN
                             : fmin(self->read_pause_s + READ_PAUSE_S_MIN, READ_PAUSE_S_MAX);
    self->read_due_s =
        clock_steady_s() + fmax(self->read_pause_s, self->ray->live->len / READS_PER_S_MAX);
}

/* Only the dashboard's own word counts towards giving up, and not an outage. */
static void on_unreadable(RayJob *self, const HttpReply *reply)
{
    double now_s = clock_steady_s();
    if (reply->status != 500 && reply->status != 404)
        return;
    if (!self->unreadable_since_s)
        self->unreadable_since_s = now_s;
    bool is_lasting = now_s > self->unreadable_since_s + UNREADABLE_S_MAX;
    if (self->is_last_read && (has_died(self) || is_lasting))
        conclude(self);
    else if (is_lasting)
        jobs_remark(self->ray->setup.jobs,
                    "Ray does not serve a running job's log, so its metrics are missing; see "
                    "whether `ray logs` works for that node");
}

static void on_read(void *data, const HttpReply *reply)
{
    RayJob *self = data;
    Ray *ray = self->ray;
    self->read = NULL;
    ray->n_reading--;
    bool is_whole = http_is_success(reply) && excerpt_finish(&self->excerpt);
    if (http_is_success(reply))
        self->unreadable_since_s = 0;
    pace_reads(self);
    if (self->excerpt.has_begun && self->job->launch.command)
        job_on_running(self->job);
    if (self->excerpt.has_begun && self->excerpt.verdict && !leftovers_have(ray, LEFTOVER_PLUG))
        ray->n_occupied = 0;

    const char *verdict = self->excerpt.verdict;
    if (verdict)
        ray->brisk_until_s = clock_steady_s() + BRISK_S;
    if (verdict && g_str_has_prefix(verdict, "occupied ")) {
        put_back(self, verdict + strlen("occupied "));
    } else if (self->ending && (verdict || (is_whole && self->is_last_read))) {
        conclude(self);
    } else if (!http_is_success(reply)) {
        on_unreadable(self, reply);
    } else if (!verdict && (!is_whole || self->ending)) {
        want_read(self);
    }
    rayjobs_read_logs(ray);
}

static void on_log(void *self, const char *bytes, size_t size)
{
    excerpt_feed(&((RayJob *)self)->excerpt, bytes, size);
}

void rayjobs_read_logs(Ray *ray)
{
    while (ray->unread.head && ray->n_reading < READS_MAX) {
        RayJob *self = g_queue_pop_head_link(&ray->unread)->data;
        self->is_unread = false;
        self->is_last_read = self->ending != NULL;
        g_autofree char *path = g_strdup_printf(
            "/api/v0/logs/file?node_id=%s&filename=job-driver-%s.log&lines=%" G_GINT64_FORMAT
            "&timeout=%d",
            self->claim.node, self->job->name,
            excerpt_begin(&self->excerpt, self->is_last_read, has_died(self)), READ_S_MAX);
        ray->n_reading++;
        self->read = http_send(ray->api.client, &(HttpRequest){.path = path,
                                                               .timeout_s = READ_S_MAX,
                                                               .on_data = on_log,
                                                               .on_reply = on_read,
                                                               .user = self});
    }
}

void rayjob_drop_reads(RayJob *self)
{
    if (self->is_unread)
        g_queue_unlink(&self->ray->unread, &self->link);
    self->is_unread = false;
    self->ray->n_reading -= self->read != NULL;
    g_clear_pointer(&self->read, http_cancel);
}

static char *explain_pending(const RayJob *self)
{
    const Ray *ray = self->ray;
    if (self->job->launch.needs.bundles[0].gpus && leftovers_have(ray, LEFTOVER_PLUG))
        return g_strdup_printf("Ray has no other GPU free, and %s", ray->occupation);
    char *misfit = ledger_explain_misfit(ray->ledger, &self->claim, false);
    g_autofree char *needs = ledger_describe(ray->ledger, &self->claim, false);
    return misfit ? misfit
                  : g_strdup_printf(
                        "Ray has it pending, until a node has %s free and has set it up", needs);
}

/* Ray keeps a stopped job pending until there is room for it, which may be never. Its ticket is
 * blank, so it is as good as gone if no node had begun to start it by then. */
static void on_pending(RayJob *self)
{
    Ray *ray = self->ray;
    if (self->was_stopped && ray->list_began_s > self->blanked_s &&
        clock_steady_s() > self->sent_s + STARTING_S_MAX) {
        /* Unless besom cancelled it, which outranks this. */
        end_as(self, OUTCOME_PREEMPTED, "the nodes that had room for it have left the cluster");
    } else if (self->node_selector && !ledger_can_serve(ray->ledger, self->node_selector)) {
        rayjob_cancel(&ray->engine, self->job, 0);
    } else if (self->job->launch.command && clock_steady_s() > self->sent_s + USUAL_START_S) {
        g_autofree char *reason = demand_explain(ray->demand, explain_pending(self));
        job_on_pending(self->job, reason);
    }
}

static void on_over(RayJob *self, json_t *details)
{
    if (!self->ending) {
        self->ending = json_incref(details);
        job_on_over(self->job);
        if (has_died(self)) /* a read from a node that is gone may hang */
            rayjob_drop_reads(self);
    }
    if (!self->job->launch.command || !self->claim.node || has_lost_node(self) ||
        (self->excerpt.verdict && !self->read))
        conclude(self);
    else
        want_read(self);
}

/* A node's id says nothing to people, but its agent's address has the node's own. */
static void tell_of_host(const RayJob *self, const json_t *details)
{
    g_autoptr(GUri) agent =
        g_uri_parse(field_text_or(details, "driver_agent_http_address", ""), 0, NULL);
    job_on_placed(self->job, agent ? g_uri_get_host(agent) : NULL);
}

void rayjob_on_sighted(RayJob *self, json_t *details)
{
    const char *node = field_text_or(details, "driver_node_id", "");
    self->may_exist = true;
    self->phase = ray_phase(details);
    if (*node && !self->claim.node) {
        self->claim.node = g_uri_escape_string(node, NULL, FALSE);
        tell_of_host(self, details);
        g_hash_table_remove_all(self->ray->holds);
        demand_on_change(self->ray->demand);
    }
    if (self->phase >= PHASE_RUNNING)
        erasures_add(self);
    if (self->phase == PHASE_OVER) {
        on_over(self, details);
        return;
    }
    if (self->job->launch.command)
        rayjob_set_live(self, true);
    if (self->job->is_cancelled && !self->was_stopped) /* that request was lost */
        rayjob_cancel(&self->ray->engine, self->job, 0);
    if (self->phase == PHASE_PENDING)
        on_pending(self);
    else if (self->job->launch.command && self->claim.node && !self->excerpt.verdict &&
             clock_steady_s() >= self->read_due_s)
        want_read(self);
}

void rayjob_missing(Engine *engine, Job *job)
{
    end_as(rayjob_of((Ray *)engine, job), OUTCOME_PREEMPTED,
           "Ray no longer has its job, as after a restart of the cluster");
}
