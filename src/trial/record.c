#include "trial/record.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static const char *const state_names[TRIAL_STATE_COUNT + 1] = {
    "waiting", "starting", "running", "stopping", "paused", "done", "pruned", "failed", "cancelled",
};

TrialRecord *trial_record_new(guint id, const Space *space, const double *point)
{
    TrialRecord blank = {
        .id = id, .point = (double *)point, .best = NAN, .started = NAN, .ended = NAN};
    trial_record_clear_scores(&blank);
    return trial_record_copy(&blank, space);
}

TrialRecord *trial_record_copy(const TrialRecord *record, const Space *space)
{
    TrialRecord *copy = g_memdup2(record, sizeof *record);
    copy->point = g_memdup2(record->point, space->n_params * sizeof(double));
    copy->metrics = g_strdup(record->metrics);
    copy->error = g_strdup(record->error);
    copy->gpus = g_strdup(record->gpus);
    copy->host = g_strdup(record->host);
    copy->earlier_attempts = g_strdup(record->earlier_attempts);
    copy->stages =
        g_memdup2(record->stages, sizeof(double) * record->n_stages * stage_width(space));
    return copy;
}

void trial_record_free(TrialRecord *record)
{
    if (!record)
        return;
    g_free(record->point);
    g_free(record->metrics);
    g_free(record->error);
    g_free(record->gpus);
    g_free(record->host);
    g_free(record->earlier_attempts);
    g_free(record->stages);
    g_free(record);
}

guint stage_width(const Space *space)
{
    return sizeof(Stage) / sizeof(double) + space->n_params;
}

Stage *trial_record_stage(const TrialRecord *record, const Space *space, guint index)
{
    return (Stage *)(record->stages + (size_t)index * stage_width(space));
}

Leg trial_record_leg(const TrialRecord *record, const Space *space, guint index)
{
    if (index == record->n_stages)
        return (Leg){NAN, record->id, record->point};
    const Stage *stage = trial_record_stage(record, space, index);
    return (Leg){stage->until_step, stage->trial, stage->point};
}

void trial_record_clear_scores(TrialRecord *record)
{
    for (guint i = 0; i < OBJECTIVES_MAX; i++)
        record->scores[i] = NAN;
}

void trial_record_file_attempt(TrialRecord *record)
{
    if (isnan(record->started))
        return;
    GString *lines = g_string_new(record->earlier_attempts);
    guint count = 0;
    for (const char *end = lines->str; (end = strchr(end, '\n')); end++)
        count++;
    if (count >= EARLIER_ATTEMPTS_MAX)
        g_string_erase(lines, 0, strchr(lines->str, '\n') + 1 - lines->str);
    g_string_append_c(lines, '{');
    json_put_number_at(lines, "started", record->started);
    json_put_number_at(lines, "ended", record->ended);
    g_string_append_printf(lines, ", \"gpus\": %s", record->gpus ? record->gpus : "[]");
    json_put_text_at(lines, "host", record->host);
    g_string_append(lines, "}\n");
    text_take(&record->earlier_attempts, g_string_free(lines, FALSE));
    text_take(&record->host, NULL);
}

bool trial_record_is_dropped(const TrialRecord *record)
{
    return record->state == TRIAL_CANCELLED &&
           (g_strcmp0(record->error, TRIAL_ERROR_DROPPED) == 0 ||
            g_strcmp0(record->error, TRIAL_ERROR_POINTLESS) == 0 ||
            (record->error && g_str_has_prefix(record->error, TRIAL_ERROR_UNSERVABLE)));
}

bool trial_record_was_running(const TrialRecord *record)
{
    return isnan(record->ended) && !isnan(record->started);
}

bool trial_record_has_lapsed(const TrialRecord *record)
{
    return record->state == TRIAL_FAILED || trial_record_is_dropped(record);
}

bool trial_record_is_final(const TrialRecord *record)
{
    return trial_state_is_spent(record->state) || trial_record_is_dropped(record);
}

int trial_ids_compare(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    return (GPOINTER_TO_UINT(a) > GPOINTER_TO_UINT(b)) -
           (GPOINTER_TO_UINT(a) < GPOINTER_TO_UINT(b));
}

const char *trial_state_name(TrialState state)
{
    return state_names[state];
}

TrialState trial_state_named(const char *name)
{
    TrialState state = 0;
    while (state < TRIAL_STATE_COUNT && g_strcmp0(state_names[state], name) != 0)
        state++;
    return state;
}

bool trial_states_read(const char *list, const char *place, guint *mask, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    for (char **word = words; *word; word++) {
        TrialState state = trial_state_named(*word);
        if (state == TRIAL_STATE_COUNT) {
            g_autofree char *advice = text_advice(*word, state_names);
            return fail(error, ERROR_MISTAKE, "%s: unknown state '%s'%s", place, *word, advice);
        }
        *mask |= 1U << state;
    }
    return true;
}

bool trial_state_is_active(TrialState state)
{
    return state == TRIAL_STARTING || state == TRIAL_RUNNING || state == TRIAL_STOPPING;
}

bool trial_state_is_over(TrialState state)
{
    return trial_state_is_spent(state) || state == TRIAL_CANCELLED;
}

bool trial_state_is_spent(TrialState state)
{
    return state == TRIAL_DONE || state == TRIAL_PRUNED || state == TRIAL_FAILED;
}

bool score_beats(const Objective *objective, double score, double other)
{
    return isnan(other) || (objective->maximize ? score > other : score < other);
}

bool score_reaches_target(const Spec *spec, double score)
{
    double target = spec->budget.target;
    return !isnan(target) && !score_beats(&spec->objectives[0], target, score);
}
