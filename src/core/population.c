/* Population-based training. Each trial is a member, and runs for a generation at a time. When all
 * are paused, the worst are handed the checkpoints of the best.
 *
 * No member runs during a handover, so no copy is of a moving target. Who copies whom is stored
 * before anything is overwritten, and that it is done is stored before a donor goes on, so after
 * any crash the copying can just be done again. */
#include "core/state.h"

#include "search/pbt.h"

#include <math.h>
#include <string.h>

static const double COPY_RETRY_S = 1;

static Trial *member_named(const Core *core, guint id)
{
    return g_hash_table_lookup(core->trials, GUINT_TO_POINTER(id));
}

static void set_point(Core *core, Trial *trial, const double *point)
{
    for (guint i = 0; i < core->spec->space.n_params; i++)
        trial->record->point[i] = point[i];
    demand_at(core->spec, &core->offer, point, &trial->demand, NULL);
}

static void inherit_stages(const Space *space, TrialRecord *record, const Trial *donor)
{
    const TrialRecord *from = donor->record;
    size_t stage_bytes = stage_width(space) * sizeof(double);
    record->n_stages = from->n_stages + 1;
    record->stages = g_realloc_n(record->stages, record->n_stages, stage_bytes);
    if (from->n_stages > 0)
        memcpy(record->stages, from->stages, from->n_stages * stage_bytes);
    Stage *latest = trial_record_stage(record, space, from->n_stages);
    *latest = (Stage){course_last_step(donor->course), from->id};
    for (guint i = 0; i < space->n_params; i++)
        latest->point[i] = from->point[i];
}

static void make_copy(Core *core, Trial *trial, const Trial *donor)
{
    const Space *space = &core->spec->space;
    TrialRecord *record = trial->record;
    g_autoptr(TrialRecord) given = trial_record_copy(donor->record, space);
    pbt_explore(core->spec, core->generation_end, record->id, sizing_fits, &core->sizing,
                given->point);
    set_point(core, trial, given->point);
    inherit_stages(space, record, donor);
    course_free(trial->course);
    trial->course = course_copy(donor->course);
    g_free(record->metrics);
    record->metrics = g_steal_pointer(&given->metrics);
    g_clear_pointer(&record->error, g_free);
    record->reports = given->reports;
    record->best = given->best;
    record->source = given->id;
    core->handover = HANDOVER_DECIDED;
}

static void replace_worst(Core *core)
{
    g_autofree Member *members = g_new(Member, core->paused.length);
    guint count = 0;
    for (const GList *link = core->paused.head; link; link = link->next) {
        const TrialRecord *record = ((Trial *)link->data)->record;
        members[count++] = (Member){record->id, record->scores, .can_give = !record->error};
    }
    pbt_select(core->spec, core->generation_end, members, count);
    for (const Member *member = members; member < members + count; member++)
        if (member->donor)
            make_copy(core, member_named(core, member->trial), member_named(core, member->donor));
}

static bool has_any_checkpoint(const Core *core)
{
    for (const GList *link = core->paused.head; link; link = link->next)
        if (!((Trial *)link->data)->record->error)
            return true;
    return false;
}

/* Where another member has come to the script's end, nothing is left for new values to act on. */
static void begin_generation(Core *core)
{
    bool is_last = core->paused.length < 2;
    if (!is_last && !has_any_checkpoint(core))
        run_fail(core, ENDING_OBSTRUCTED,
                 "no member left a whole checkpoint in BESOM_CHECKPOINT_DIR; pbt needs the script "
                 "to save there at least once a generation, and to load what it finds");
    else if (core->finished_reports < core->generation_end)
        replace_worst(core);
    guint64 least = G_MAXUINT64, interval = core->spec->interval;
    for (const GList *link = core->paused.head; link; link = link->next)
        least = MIN(least, ((Trial *)link->data)->record->reports);
    core->generation_end = (MAX(least, core->generation_end) / interval + 1) * interval;
    while (core->paused.head) {
        Trial *trial = core->paused.head->data;
        trial->record->pause_at = is_last ? 0 : core->generation_end;
        trial_wake(core, trial);
    }
}

static void begin_copies(Core *core)
{
    core->handover = HANDOVER_COPYING;
    for (const GList *link = core->waiting.head; link; link = link->next) {
        const TrialRecord *record = ((Trial *)link->data)->record;
        Action copy = {ACTION_COPY, record->id, .source = record->source};
        core->n_copying += record->source > 0;
        g_array_append_vals(core->actions, &copy, record->source > 0);
    }
}

void population_on_copied(Core *core, guint id, const char *trouble)
{
    Trial *trial = member_named(core, id);
    core->n_copying--;
    if (trouble) {
        core->handover = HANDOVER_DECIDED;
        core->backend_retry_s = core->now.steady_s + COPY_RETRY_S;
        obstacle_set(core, &core->backend, trouble);
    } else if (trial) {
        trial->record->source = 0;
        trial_record_change(core, trial, true);
    }
}

void population_advance(Core *core)
{
    if (core->spec->search != SEARCH_PBT || core->n_copying > 0)
        return;
    if (core->handover == HANDOVER_DECIDED && !core->has_unstored && !run_is_backing_off(core))
        begin_copies(core);
    if (core->handover == HANDOVER_COPYING && !core->has_unstored && core->n_copying == 0) {
        core->handover = HANDOVER_NONE;
        obstacle_set(core, &core->backend, NULL);
    }
    if (core->paused.length > 0 && run_is_at_rest(core))
        begin_generation(core);
}

void population_on_admitted(Core *core, TrialRecord *record)
{
    if (core->spec->search != SEARCH_PBT)
        return;
    core->generation_end = MAX(MAX(core->generation_end, record->pause_at), core->spec->interval);
    if (record->attempts == 0)
        record->pause_at = core->generation_end;
    if (record->source)
        core->handover = HANDOVER_DECIDED;
}

void population_on_reported(const Core *core, Trial *trial)
{
    const Space *space = &core->spec->space;
    TrialRecord *record = trial->record;
    double step = course_fallback_step(trial->course);
    for (; record->n_stages > 0; record->n_stages--) {
        Stage *latest = trial_record_stage(record, space, record->n_stages - 1);
        double began = record->n_stages > 1
                           ? trial_record_stage(record, space, record->n_stages - 2)->until_step
                           : -INFINITY;
        latest->until_step = fmin(latest->until_step, step);
        if (latest->until_step > began)
            return;
    }
}

void population_on_over(Core *core, Trial *trial)
{
    TrialRecord *record = trial->record;
    if (record->n_stages == 0)
        return;
    const Stage *latest = trial_record_stage(record, &core->spec->space, record->n_stages - 1);
    if (course_last_step(trial->course) == latest->until_step) {
        set_point(core, trial, latest->point);
        record->n_stages--;
    }
}
