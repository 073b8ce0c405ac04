/* The simulated script. Its loss at a step is the mean score of the values that it has trained
 * with, so a result tells exactly which checkpoint it came from. */
#include "world.h"

#include <math.h>

static Checkpoint *checkpoint_of(const World *world, guint trial)
{
    g_array_set_size(world->checkpoints, MAX(world->checkpoints->len, trial));
    return &g_array_index(world->checkpoints, Checkpoint, trial - 1);
}

guint training_steps(const World *world)
{
    return world->spec->stopping.kind || world->spec->has_checkpoints ? TRAINING_STEPS_MAX : 1;
}

void training_begin(World *world, Process *process, const TrialRecord *record)
{
    Checkpoint *checkpoint = checkpoint_of(world, record->id);
    g_assert_false(checkpoint->is_torn || checkpoint->n_readers);
    if (!world->spec->has_checkpoints || record->attempts == 1)
        *checkpoint = (Checkpoint){0};
    process->first_step = checkpoint->steps;
}

bool training_is_over(const World *world, const Process *process)
{
    return checkpoint_of(world, process->trial)->steps == training_steps(world);
}

static double next_loss(double loss, guint steps_before, double score)
{
    return steps_before ? loss + (score - loss) / (steps_before + 1) : score;
}

static Reading reading_from(const Checkpoint *checkpoint, guint first_step, guint kept)
{
    double last = checkpoint->curve[checkpoint->steps - 1][1];
    return (Reading){checkpoint->steps - first_step,
                     last,
                     last,
                     .is_counted = true,
                     .kept = kept,
                     .n_points = checkpoint->steps - first_step - kept,
                     .points = checkpoint->curve[first_step + kept]};
}

void training_step(World *world, const Process *process)
{
    Checkpoint *checkpoint = checkpoint_of(world, process->trial);
    g_assert_cmpuint(checkpoint->n_readers, ==, 0);
    guint before = checkpoint->steps++;
    double loss = next_loss(before ? checkpoint->curve[before - 1][1] : 0, before, process->score);
    bool diverges = process->fate == FATE_DIVERGES && 2 * checkpoint->steps > training_steps(world);
    checkpoint->curve[before][0] = checkpoint->steps;
    checkpoint->curve[before][1] = diverges ? NAN : loss;
    Report report = {{reading_from(checkpoint, process->first_step, before - process->first_step)},
                     .has_news = true};
    /* A step that is reported again changes nothing. */
    for (guint n_times = 1 + one_in(world->luck, 16); n_times > 0; n_times--)
        world_tell(world, (Event){EVENT_REPORTED, process->trial, .report = &report});
}

bool training_has_checkpoint(const World *world, guint trial)
{
    return checkpoint_of(world, trial)->steps > 0;
}

void training_begin_copy(World *world, guint source, guint trial)
{
    /* Were this not stored, a crash would leave the trial its old values and another's weights. */
    g_assert_cmpuint(((TrialRecord *)world->stored->pdata[trial - 1])->source, ==, source);
    g_assert_false(g_hash_table_contains(world->processes, GUINT_TO_POINTER(trial)));
    g_assert_false(checkpoint_of(world, source)->is_torn);
    checkpoint_of(world, source)->n_readers++;
    *checkpoint_of(world, trial) = (Checkpoint){.is_torn = true};
}

void training_end_copy(World *world, guint source, guint trial)
{
    Checkpoint copy = *checkpoint_of(world, source);
    checkpoint_of(world, source)->n_readers--;
    copy.n_readers = 0;
    if (!world->is_disk_full)
        *checkpoint_of(world, trial) = copy;
    world_tell(world, (Event){EVENT_COPIED, trial, .text = world->is_disk_full ? "full" : NULL});
}

/* On an engine a trial has no checkpoint, so its loss is the same at every step. */
static Course *recall_from_store(const World *world, const TrialRecord *record)
{
    double curve[TRAINING_STEPS_MAX][2];
    for (guint step = 0; step < record->reports; step++) {
        curve[step][0] = step + 1;
        curve[step][1] = world_score(world, record->point);
    }
    Course *course = course_new(world->spec);
    course_recall(course, 0, curve[0], record->reports, 0, NAN);
    return course;
}

Course *training_recall(World *world, const TrialRecord *record)
{
    checkpoint_of(world, record->id)->n_readers = 0;
    if (!core_needs_course(world->core, record))
        return NULL;
    if (world->jobs)
        return recall_from_store(world, record);
    const Checkpoint *log = checkpoint_of(world, record->source ? record->source : record->id);
    Course *course = course_new(world->spec);
    course_recall(course, 0, log->curve[0], log->steps, 0, NAN);
    return course;
}

double training_loss(const World *world, const TrialRecord *record)
{
    double loss = 0;
    for (guint steps = 0, stage = 0; steps < record->reports; steps++) {
        const double *point = record->point;
        for (; stage < record->n_stages; stage++) {
            const Stage *at = trial_record_stage(record, &world->spec->space, stage);
            if (steps < at->until_step) {
                point = at->point;
                break;
            }
        }
        loss = next_loss(loss, steps, world_score(world, point));
    }
    return loss;
}
