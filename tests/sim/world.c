#include "world.h"

#include "loop.h"

#include <math.h>

enum { STEPS_MAX = 1000000 };

/* The agenda is sorted, with the next at its end. */
void world_schedule(World *world, double after_s, HappeningKind kind, guint trial, guint serial)
{
    Happening happening = {world->now_s + after_s, kind, trial, serial};
    guint at = world->agenda->len;
    while (at > 0 && g_array_index(world->agenda, Happening, at - 1).at_s <= happening.at_s)
        at--;
    g_array_insert_val(world->agenda, at, happening);
}

static double lag_s(World *world)
{
    return up_to(world, world->weather.lag_s);
}

static G_GNUC_PRINTF(2, 3) void trace(World *world, const char *format, ...)
{
    if (!world->trace)
        return;
    va_list args;
    va_start(args, format);
    g_string_append_printf(world->trace, "%gs ", world->now_s);
    g_string_append_vprintf(world->trace, format, args);
    g_string_append_c(world->trace, '\n');
    va_end(args);
}

double world_score(const World *world, const double *point)
{
    return fabs(param_to_unit(&world->spec->space.params[0], point[0]) - 0.3);
}

guint world_count(const World *world, TrialState state)
{
    guint count = 0;
    for (guint i = 0; i < world->stored->len; i++)
        count += ((TrialRecord *)world->stored->pdata[i])->state == state;
    return count;
}

Outcome fate_outcome(Fate fate)
{
    static const Outcome outcomes[FATE_COUNT] = {
        [FATE_CRASHES] = {OUTCOME_EXITED, .code = 1},
        [FATE_IS_LOST] = {OUTCOME_LOST, .detail = "its machine went away"},
        [FATE_IS_SIGNALLED] = {OUTCOME_SIGNALLED, .code = 9},
        [FATE_IS_UNFIT] = {OUTCOME_UNFIT, .detail = "no such command"},
        [FATE_IS_REFUSED] = {OUTCOME_REFUSED, .detail = "no room"},
        [FATE_OVERFLOWS] = {OUTCOME_EXITED, 1, .is_out_of_gpu_memory = true},
        [FATE_IS_PREEMPTED] = {OUTCOME_PREEMPTED, .detail = "its machine was taken back"},
        [FATE_PASSES_A_LIMIT] = {OUTCOME_KILLED, .detail = "it passed its memory limit"},
    };
    return outcomes[fate];
}

void world_end_attempt(World *world, guint trial, Outcome outcome)
{
    promises_note_end(world, trial, &outcome);
    g_hash_table_remove(world->processes, GUINT_TO_POINTER(trial));
    world_tell(world, (Event){EVENT_ENDED, trial, .outcome = &outcome});
}

static void end_process(World *world, Process *process, Outcome outcome)
{
    process->is_ending = true;
    process->outcome = outcome;
    world_schedule(world, lag_s(world), HAPPENS_RELEASE, process->trial, process->serial);
}

static void start_process(World *world, const Action *start)
{
    const TrialRecord *record = start->record;
    trace(world, "start %u", record->id);
    Process *process = g_new(Process, 1);
    *process = (Process){
        .trial = record->id,
        .serial = ++world->last_serial,
        .fate = draw_index(world->luck, world->weather.fate_odds, FATE_COUNT),
        .is_deaf = happens(world, world->weather.deaf_odds),
        .killed_by_s = INFINITY,
        .score = world_score(world, record->point),
        .gpus = start->gpus,
        .attempt = record->attempts,
        .is_adopted = start->is_adoption,
        .is_stored = start->is_adoption,
    };
    /* A script that has printed its objective before does not take to printing nothing. */
    if ((process->fate == FATE_PRINTS_NOTHING || process->fate == FATE_IS_AMBIGUOUS) &&
        record->reports > 0)
        process->fate = FATE_SCORES;
    g_assert_true(needs_at(world->spec, record->point, &process->needs, NULL));
    promises_check_start(world, process);
    training_begin(world, process, record);
    g_hash_table_insert(world->processes, GUINT_TO_POINTER(record->id), process);
    if (world->jobs)
        broker_on_news(world);
    else if (process->fate == FATE_IS_REFUSED || process->fate == FATE_IS_UNFIT)
        end_process(world, process, fate_outcome(process->fate));
    else
        world_schedule(world, lag_s(world), HAPPENS_START, process->trial, process->serial);
}

static void stop_process(World *world, guint trial, Halt halt)
{
    trace(world, "stop %u", trial);
    Process *process = process_of(world, trial);
    if (!process)
        return;
    process->killed_by_s = fmin(process->killed_by_s, world->now_s + halt.grace_s);
    process->halt = halt;
    process->has_new_halt = true;
    if (world->jobs)
        broker_on_news(world);
    else
        world_schedule(world, process->is_deaf ? halt.grace_s : 0, HAPPENS_KILL, trial,
                       process->serial);
}

/* As late as can be, but the searcher's jobs are done in order. */
static void make_suggestion(World *world)
{
    if (!world->unmade)
        return;
    world->suggestion = g_renew(double, world->suggestion, world->spec->space.n_params);
    if (!searcher_suggest(world->searcher, world->unmade, world->suggestion))
        g_clear_pointer(&world->suggestion, g_free);
    world->unmade = 0;
}

static void act(World *world, const Action *action)
{
    switch (action->kind) {
    case ACTION_SUGGEST:
        world->is_suggesting = true;
        world->unmade = action->point;
        world_schedule(world, lag_s(world), HAPPENS_SUGGESTION, 0, 0);
        break;
    case ACTION_RECALL:
        make_suggestion(world);
        (action->record->is_queued ? searcher_add_queued : searcher_add)(
            world->searcher, action->point, action->record->point);
        break;
    case ACTION_OBSERVE:
        if (!world->spec->stopping.kind)
            trace(world, "%s %u", action->result.is_scored ? "done" : "failed", action->trial);
        searcher_observe(world->searcher, action->result.point,
                         action->result.is_scored ? action->result.scores : NULL);
        break;
    case ACTION_START:
        start_process(world, action);
        break;
    case ACTION_STOP:
        stop_process(world, action->trial, action->halt);
        break;
    case ACTION_COPY:
        trace(world, "copy %u to %u", action->source, action->trial);
        training_begin_copy(world, action->source, action->trial);
        world_schedule(world, lag_s(world), HAPPENS_COPY, action->trial, action->source);
        break;
    case ACTION_RECORD:
        if (world->spec->stopping.kind && action->record->state >= TRIAL_PAUSED)
            trace(world, "%s %u", trial_state_name(action->record->state), action->trial);
        if (action->record->state == TRIAL_WAITING)
            g_tree_insert(world->waiting, GUINT_TO_POINTER(action->trial), NULL);
        else
            g_tree_remove(world->waiting, GUINT_TO_POINTER(action->trial));
        g_ptr_array_add(world->uncommitted, trial_record_copy(action->record, &world->spec->space));
        if (!world->is_committing)
            world_schedule(world, lag_s(world), HAPPENS_COMMIT, 0, 0);
        world->is_committing = true;
        break;
    }
}

void world_tell(World *world, Event event)
{
    core_handle(world->core, (Moment){world->now_s, world->now_s}, &event);
    for (Action action; core_next_action(world->core, &action);)
        act(world, &action);
    promises_check_step(world);
}

static void suggest(World *world)
{
    make_suggestion(world);
    world->is_suggesting = false;
    world_tell(world, (Event){EVENT_SUGGESTED, .point = world->suggestion});
}

static void commit(World *world)
{
    if (world->is_disk_full) {
        world_schedule(world, 1, HAPPENS_COMMIT, 0, 0);
        world_tell(world, (Event){EVENT_STORE_FAILED, .text = "the disk is full"});
        return;
    }
    for (guint i = 0; i < world->uncommitted->len; i++) {
        TrialRecord *record = g_steal_pointer(&world->uncommitted->pdata[i]);
        g_ptr_array_set_size(world->stored, MAX(world->stored->len, record->id));
        promises_check_commit(world, world->stored->pdata[record->id - 1], record);
        trial_record_free(world->stored->pdata[record->id - 1]);
        world->stored->pdata[record->id - 1] = record;
    }
    g_ptr_array_set_size(world->uncommitted, 0);
    world->stored_elapsed_s = core_status(world->core, world->now_s).elapsed_s;
    world->is_committing = false;
    if (world->jobs)
        broker_on_committed(world);
    world_tell(world, (Event){EVENT_COMMITTED, .is_settled = true});
}

static bool shares_gpu(const World *world, const Process *process)
{
    GHashTableIter others;
    g_hash_table_iter_init(&others, world->processes);
    for (Process *other; g_hash_table_iter_next(&others, NULL, (void **)&other);)
        if (other != process && other->gpus & process->gpus)
            return true;
    return false;
}

static bool has_gpu_that_is_not_free(const World *world, const Process *process)
{
    for (GpuSet held = process->gpus; held;)
        if (world->machine.gpus[gpu_set_pop(&held)].condition != GPU_FREE)
            return true;
    return false;
}

static void exit_process(World *world, Process *process)
{
    world->gpu_seconds +=
        (world->now_s - process->started_s) * (double)process->needs.bundles[0].gpus / AMOUNT_WHOLE;
    end_process(world, process, fate_outcome(process->fate));
    if (process->fate == FATE_IS_AMBIGUOUS)
        world_tell(world, (Event){EVENT_REPORTED, process->trial,
                                  .report = &(Report){{{.rivals = "'a loss' and 'b loss'"}},
                                                      .has_news = true}});
}

static void step_process(World *world, Process *process)
{
    if (process->fate == FATE_OVERFLOWS && !shares_gpu(world, process))
        process->fate = FATE_SCORES;
    bool trains = process->fate == FATE_SCORES || process->fate == FATE_DIVERGES;
    if (trains && !training_is_over(world, process))
        training_step(world, process);
    if (trains && !training_is_over(world, process))
        world_schedule(world, process->step_s, HAPPENS_STEP, process->trial, process->serial);
    else
        exit_process(world, process);
}

static void advance_process(World *world, const Happening *happening)
{
    Process *process = process_of(world, happening->trial);
    if (!process || process->serial != happening->serial ||
        (process->is_ending && happening->kind != HAPPENS_RELEASE))
        return;
    if (happening->kind == HAPPENS_START && has_gpu_that_is_not_free(world, process)) {
        end_process(world, process, (Outcome){.kind = OUTCOME_PUT_BACK});
        outside_survey(world);
    } else if (happening->kind == HAPPENS_START) {
        process->has_started = true;
        process->started_s = world->now_s;
        double spread = world->weather.is_even ? 1 : g_rand_double_range(world->luck, 0.5, 1.5);
        process->step_s = world->weather.attempt_s * spread / training_steps(world);
        if (process->fate != FATE_HANGS)
            world_schedule(world, process->step_s, HAPPENS_STEP, process->trial, process->serial);
        world_tell(world, (Event){EVENT_STARTED, .trial = process->trial});
    } else if (happening->kind == HAPPENS_STEP) {
        step_process(world, process);
    } else if (happening->kind == HAPPENS_KILL) {
        end_process(world, process,
                    (Outcome){OUTCOME_STOPPED, .has_whole_checkpoint =
                                                   training_has_checkpoint(world, process->trial)});
    } else {
        world_end_attempt(world, process->trial, process->outcome);
        if (world->weather.n_outages)
            outside_measure_disk(world);
    }
}

/* The keepers end the old tuner's processes, unless its broker is lost with it, and a new tuner
 * begins from the store. */
static void start_tuner(World *world)
{
    if (world->jobs && one_in(world->luck, 2))
        broker_kill(world);
    else if (world->jobs)
        broker_wind_up(world);
    if (world->offer.is_remote)
        broker_start(world);
    g_hash_table_remove_all(world->processes);
    g_ptr_array_set_size(world->uncommitted, 0);
    for (guint i = world->agenda->len; i-- > 0;)
        if (g_array_index(world->agenda, Happening, i).kind < HAPPENS_FIRST_OUTSIDE)
            g_array_remove_index(world->agenda, i);
    world->is_suggesting = world->is_committing = false;
    world->unmade = 0;
    g_array_set_size(world->reruns_owed, 0);
    core_free(world->core);
    searcher_free(world->searcher);

    g_tree_remove_all(world->waiting);
    world->changed_s = world->now_s;
    world->idle_since_s = INFINITY;

    world->seen = world->machine;
    sizing_decide(&world->sizing, world->spec, &world->offer, NULL);
    world->sizing.offer = world->offer; /* the real tuner would not start if nothing fitted */
    world->core = core_new(&world->sizing, world->stored_elapsed_s);
    world->searcher = searcher_new(world->spec);
    sizing_filter(&world->sizing, world->searcher);
    for (guint i = 0; i < world->stored->len; i++) {
        const TrialRecord *record = world->stored->pdata[i];
        core_restore(world->core, record, training_recall(world, record));
        for (Action action; core_next_action(world->core, &action);)
            act(world, &action);
    }
    world_tell(world, (Event){.kind = EVENT_TICK});
}

static void happen(World *world, const Happening *happening)
{
    switch (happening->kind) {
    case HAPPENS_SUGGESTION:
        suggest(world);
        break;
    case HAPPENS_COMMIT:
        commit(world);
        break;
    case HAPPENS_COPY:
        training_end_copy(world, happening->serial, happening->trial);
        break;
    case HAPPENS_CRASH:
        trace(world, "crash");
        start_tuner(world);
        break;
    case HAPPENS_INTERRUPT:
        world_tell(world, (Event){.kind = EVENT_INTERRUPT});
        break;
    case HAPPENS_DISK_LOW:
    case HAPPENS_DISK_FULL:
    case HAPPENS_DISK_FREED:
        world->is_disk_low = happening->kind != HAPPENS_DISK_FREED;
        world->is_disk_full = happening->kind == HAPPENS_DISK_FULL;
        outside_measure_disk(world);
        break;
    default:
        if (happening->kind < HAPPENS_COMMIT)
            advance_process(world, happening);
        else if (happening->kind >= HAPPENS_ENGINE_DOWN)
            service_happen(world, happening);
        else
            outside_happen(world, happening);
    }
}

static void step(World *world)
{
    GArray *agenda = world->agenda;
    Happening next = {.at_s = INFINITY};
    if (agenda->len > 0)
        next = g_array_index(agenda, Happening, agenda->len - 1);
    double deadline_s = core_deadline_s(world->core);
    double due_s = fmin(fmin(next.at_s, deadline_s), loop_next_s());
    bool has_anything_to_wait_for = isfinite(due_s);
    promise(NEVER_SILENT, has_anything_to_wait_for);

    loop_set_now(world->now_s = fmax(world->now_s, due_s));
    if (deadline_s == due_s) {
        world_tell(world, (Event){.kind = EVENT_TICK});
    } else if (next.at_s > due_s) {
        loop_step();
    } else {
        g_array_set_size(agenda, agenda->len - 1);
        happen(world, &next);
    }
}

Ending world_run(World *world)
{
    start_tuner(world);
    for (guint steps = 0; steps < STEPS_MAX; steps++) {
        if (!core_is_over(world->core)) {
            step(world);
            continue;
        }
        promises_check_end(world);
        Ending ending = core_status(world->core, world->now_s).ending;
        if (world->jobs)
            broker_wind_up(world);
        if (ending != ENDING_INTERRUPTED && ending != ENDING_OBSTRUCTED)
            return ending;
        trace(world, "resume");
        start_tuner(world);
    }
    seeds_fail(NEVER_SILENT, "the run never ends");
}

static int compare_ids(const void *a, const void *b)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

World *world_new(Spec *spec, Hardware hardware, Weather weather, guint32 seed)
{
    World *world = g_new(World, 1);
    *world = (World){
        .spec = spec,
        .waiting = g_tree_new(compare_ids),
        .weather = weather,
        .luck = g_rand_new_with_seed(seed),
        .agenda = g_array_new(FALSE, FALSE, sizeof(Happening)),
        .uncommitted = g_ptr_array_new_with_free_func((GDestroyNotify)trial_record_free),
        .checkpoints = g_array_new(FALSE, TRUE, sizeof(Checkpoint)),
        .reruns_owed = g_array_new(FALSE, TRUE, sizeof(guint)),
        .blames = g_array_new(FALSE, TRUE, sizeof(guint)),
        .all_lives = g_ptr_array_new_with_free_func(g_free),
        .listed = g_ptr_array_new(),
        .lives = g_hash_table_new(g_str_hash, g_str_equal),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .stored = g_ptr_array_new_with_free_func((GDestroyNotify)trial_record_free),
    };
    loop_set_now(0);
    for (guint i = 0; i < weather.n_crashes + weather.n_interrupts; i++)
        world_schedule(world, up_to(world, weather.troubled_s),
                       i < weather.n_crashes ? HAPPENS_CRASH : HAPPENS_INTERRUPT, 0, 0);
    for (guint i = 0; i < weather.n_outages; i++) {
        double from_s = up_to(world, weather.troubled_s);
        world_schedule(world, from_s, one_in(world->luck, 4) ? HAPPENS_DISK_LOW : HAPPENS_DISK_FULL,
                       0, 0);
        world_schedule(world, from_s + up_to(world, 4 * weather.attempt_s), HAPPENS_DISK_FREED, 0,
                       0);
    }
    outside_begin(world, hardware);
    return world;
}

void world_free(World *world)
{
    core_free(world->core);
    searcher_free(world->searcher);
    g_tree_unref(world->waiting);
    g_free(world->suggestion);
    g_array_unref(world->reruns_owed);
    g_array_unref(world->blames);
    g_ptr_array_unref(world->all_lives);
    g_ptr_array_unref(world->listed);
    g_hash_table_unref(world->lives);
    g_rand_free(world->luck);
    g_array_unref(world->agenda);
    g_array_unref(world->checkpoints);
    g_ptr_array_unref(world->uncommitted);
    g_hash_table_unref(world->processes);
    g_ptr_array_unref(world->stored);
    if (world->trace)
        g_string_free(world->trace, TRUE);
    g_free(world);
}
