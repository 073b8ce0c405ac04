#include "backends/sagemaker/quota.h"

#include <math.h>

static const double PROBE_PAUSE_S_MIN = 1, PROBE_PAUSE_S_MAX = 3600;
/* With nothing of ours running, an instance that goes unnoticed is the whole run's loss. */
static const double STARVED_PAUSE_S_MAX = 60;
/* What is learnt from a pause that was too long is a lag that is too long, so those grow gently. */
static const double LAG_PAUSE_GROWTH = 2, PAUSE_GROWTH = 4;
static const double RELEARN_S_MIN = 6 * 3600;
/* Of the time that a job holds its instances: a pause that costs little, and the longest lag. */
static const double PAUSE_SHARE = 0.02, LAG_SHARE_MAX = 0.25;
static const double PLAUSIBLE_LAG_S = 30; /* however short the jobs are */
/* The lag is let shrink with each job, so that one slow release does not cost for ever. */
static const double LAG_DECAY = 0.999;
enum { JOBS_AVERAGED = 20 };

typedef struct {
    double ended_s, instances;
} Release;

Quota quota_new(char *name)
{
    return (Quota){name,
                   INFINITY,
                   .relearn_s = INFINITY,
                   .releases = g_array_new(FALSE, FALSE, sizeof(Release)),
                   .suspect_s = NAN,
                   .freed_s = -INFINITY};
}

void quota_clear(Quota *quota)
{
    g_free(quota->name);
    g_array_unref(quota->releases);
}

static double lagging(const Quota *quota, double now_s)
{
    double instances = 0;
    for (guint i = 0; i < quota->releases->len; i++) {
        const Release *release = &g_array_index(quota->releases, Release, i);
        instances += now_s < release->ended_s + quota->lag_s ? release->instances : 0;
    }
    return instances;
}

double quota_room(const Quota *quota, double ours, double now_s)
{
    if (now_s >= quota->relearn_s)
        return INFINITY;
    double early_s = ours > 0 ? 0 : fmax(quota->probe_pause_s - STARVED_PAUSE_S_MAX, 0);
    double doubt = now_s < quota->probe_s - early_s ? quota->doubt : 0;
    return quota->limit - ours - quota->others - lagging(quota, now_s) - doubt;
}

void quota_on_listed(Quota *quota, double limit)
{
    quota->limit = limit;
    quota->relearn_s = quota->relearn_pause_s = INFINITY;
}

static void lessen_doubt(Quota *quota, double doubt)
{
    if (doubt >= quota->doubt)
        return;
    quota->doubt = fmax(doubt, 0);
    quota->probe_pause_s = doubt > 0 ? quota->probe_pause_s / PAUSE_GROWTH : 0;
    quota->suspect_s = NAN;
}

void quota_on_others(Quota *quota, double others, double now_s)
{
    lessen_doubt(quota, quota->doubt - (others - quota->others));
    if (others < quota->others)
        quota_on_freed(quota, quota->others - others, now_s);
    quota->others = others;
}

void quota_on_freed(Quota *quota, double instances, double now_s)
{
    guint n_over = 0;
    while (n_over < quota->releases->len &&
           now_s >= g_array_index(quota->releases, Release, n_over).ended_s + quota->lag_s)
        n_over++;
    g_array_remove_range(quota->releases, 0, n_over);
    g_array_append_vals(quota->releases, &(Release){now_s, instances}, 1);
    quota->freed_s = now_s;
}

void quota_on_held(Quota *quota, double held_s)
{
    quota->n_jobs += quota->n_jobs < JOBS_AVERAGED;
    quota->job_s += (held_s - quota->job_s) / quota->n_jobs;
}

static bool may_be_lag(const Quota *quota, double now_s)
{
    return now_s - quota->suspect_s < fmax(LAG_SHARE_MAX * quota->job_s, PLAUSIBLE_LAG_S);
}

void quota_on_taken(Quota *quota, double ours, double now_s)
{
    if (ours + quota->others > quota->limit && now_s >= quota->relearn_s)
        quota->limit = quota->relearn_s = INFINITY;
    double unseen_max = quota->limit - ours - quota->others - lagging(quota, now_s);
    bool was_lag = unseen_max < quota->doubt && may_be_lag(quota, now_s);
    quota->lag_s = fmax(quota->lag_s * LAG_DECAY, was_lag ? now_s - quota->suspect_s : 0);
    lessen_doubt(quota, unseen_max);
}

static char *find(const char *message, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, message, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static double find_number(const char *message, const char *pattern)
{
    g_autofree char *digits = find(message, pattern);
    return digits ? g_ascii_strtod(digits, NULL) : NAN;
}

/* The name is in quotes, or else like "limit for training-job/ml.p2.xlarge". */
bool quota_read_refusal(Refusal *refusal, const char *message)
{
    *refusal = (Refusal){find(message, "(?|'([^']+)'|limit for (\\S+))\\s+is\\s+\\d"),
                         find_number(message, "\\sis\\s+(\\d+)"),
                         find_number(message, "utilization\\s+of\\s+(\\d+)"),
                         find_number(message, "delta\\s+of\\s+(\\d+)"),
                         !g_regex_match_simple("\\sis\\s+\\d+\\s*(Gi?B|second|hour|day)", message,
                                               G_REGEX_RAW | G_REGEX_CASELESS, 0)};
    return refusal->name;
}

void quota_on_refused(Quota *quota, const Refusal *refusal, double ours, double now_s)
{
    bool was_unknown = isinf(quota->limit) || now_s >= quota->relearn_s;
    if (was_unknown) {
        quota->relearn_pause_s = fmax(2 * quota->relearn_pause_s, RELEARN_S_MIN);
        quota->relearn_s = now_s + quota->relearn_pause_s;
    }
    quota->limit = refusal->limit;
    double used = fmax(refusal->used, refusal->limit - refusal->asked + 1);
    /* Ends that are within the lag were counted as in use, so they explain nothing. */
    if (quota->doubt == 0)
        quota->suspect_s = fmin(now_s - quota->lag_s, quota->freed_s);
    quota->doubt = fmax(used - ours - quota->others - lagging(quota, now_s), 0);
    double pause_s =
        (may_be_lag(quota, now_s) ? LAG_PAUSE_GROWTH : PAUSE_GROWTH) * quota->probe_pause_s;
    quota->probe_pause_s =
        CLAMP(fmax(pause_s, PAUSE_SHARE * quota->job_s), PROBE_PAUSE_S_MIN, PROBE_PAUSE_S_MAX);
    quota->probe_s = now_s + quota->probe_pause_s;
}

char *quota_explain(const Quota *quota, double ours)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the quota '%s' is %.0f, of which this run holds %.0f", quota->name,
                    quota->limit, ours);
    if (quota->others > 0)
        g_string_append_printf(text, " and other jobs %.0f", quota->others);
    if (quota->limit - ours - quota->others > 0)
        g_string_append(text, quota->doubt > 0 ? ", and the rest is in use or not yet released"
                                               : ", and too little is left");
    return g_string_free(text, FALSE);
}
