/* The simulated machine, the other people on it, and the run's owner changing their mind. */
#include "world.h"

#define GIB ((gint64)1 << 30)

static const double SURVEY_S = 0.5;

static guint any_gpu(World *world)
{
    return g_rand_int_range(world->luck, 0, (int)MAX(world->machine.n_gpus, 1));
}

static void schedule_spells(World *world, guint count, HappeningKind begins, HappeningKind ends)
{
    for (guint i = 0; i < count && (world->machine.n_gpus || begins == HAPPENS_HOG); i++) {
        double from_s = up_to(world, world->weather.troubled_s);
        double for_s = up_to(world, 8 * world->weather.attempt_s);
        guint gpu = any_gpu(world);
        world_schedule(world, from_s, begins, 0, gpu);
        world_schedule(world, from_s + for_s, ends, 0, gpu);
    }
}

static void schedule_some(World *world, guint count, HappeningKind kind)
{
    for (guint i = 0; i < count; i++)
        world_schedule(world, up_to(world, world->weather.troubled_s), kind, 0, 0);
}

void outside_begin(World *world, Hardware hardware)
{
    /* So much memory that no guess about it ever holds a trial back. */
    gint64 memory = spec_resources(world->spec)->gives_memory ? 64 * GIB : GIB << 20;
    Machine *machine = &world->machine;
    *machine = (Machine){.cpus = hardware.cpus, .memory_total = memory, .memory_free = memory};
    for (; machine->n_gpus < hardware.gpus; machine->n_gpus++) {
        Gpu *gpu = &machine->gpus[machine->n_gpus];
        *gpu = (Gpu){.others = "someone", .memory_total = 24 * GIB, .memory_free = 24 * GIB};
        g_snprintf(gpu->id, sizeof gpu->id, "%u", machine->n_gpus);
    }
    world->seen = *machine;
    world->offer = (Offer){spec_resources(world->spec), &world->seen, GPU_BIT(hardware.gpus) - 1,
                           .is_remote = spec_is_remote(world->spec)};
    g_assert_true(sizing_decide(&world->sizing, world->spec, &world->offer, NULL));

    const Weather *weather = &world->weather;
    schedule_spells(world, weather->n_visits, HAPPENS_VISIT, HAPPENS_LEAVE);
    schedule_spells(world, weather->n_drains, HAPPENS_DRAIN, HAPPENS_ADD);
    schedule_spells(world, weather->n_gpu_losses, HAPPENS_GPU_LOSS, HAPPENS_GPU_LOSS);
    schedule_spells(world, weather->n_silences, HAPPENS_SILENCE, HAPPENS_LEAVE);
    schedule_spells(world, weather->n_hogs, HAPPENS_HOG, HAPPENS_HOG_LEAVES);
    schedule_some(world, weather->n_changes, HAPPENS_CHANGE);
    schedule_some(world, weather->n_trials_stopped, HAPPENS_TRIAL_STOP);
    schedule_some(world, weather->n_reruns, HAPPENS_RERUN);
    schedule_some(world, weather->n_queued, HAPPENS_QUEUE);
    schedule_some(world, weather->n_stops, HAPPENS_STOP);
    schedule_some(world, weather->engine.n_outages, HAPPENS_ENGINE_DOWN);
    schedule_some(world, weather->engine.n_intruders, HAPPENS_INTRUDER);
    schedule_some(world, weather->engine.n_broker_deaths, HAPPENS_BROKER_DEATH);
}

static void tell_of_changes(World *world, GpuSet evict)
{
    sizing_decide(&world->sizing, world->spec, &world->offer, NULL);
    world->changed_s = world->now_s;
    world_tell(world, (Event){EVENT_OFFERED, .offer = &world->offer, .sizing = &world->sizing,
                              .evict = evict});
}

void outside_survey(World *world)
{
    bool has_lost = false;
    for (guint i = 0; i < world->machine.n_gpus; i++)
        has_lost |= world->machine.gpus[i].condition == GPU_LOST &&
                    world->seen.gpus[i].condition != GPU_LOST;
    world->seen = world->machine;
    if (has_lost)
        tell_of_changes(world, 0);
    Sighting sighting = {&world->seen, .has_memory = true};
    world_tell(world, (Event){EVENT_SURVEYED, .sighting = &sighting});
}

void outside_measure_disk(World *world)
{
    Disk disk = {world->is_disk_low ? 0 : GIB << 10, world->spec->has_checkpoints ? GIB : 0};
    world_tell(world, (Event){EVENT_DISK, .disk = &disk});
}

static void set_condition(World *world, guint index, GpuCondition condition)
{
    Gpu *gpu = &world->machine.gpus[index];
    if (gpu->condition != GPU_LOST)
        gpu->condition = condition;
    world_schedule(world, up_to(world, SURVEY_S), HAPPENS_SURVEY, 0, 0);
}

static bool is_ending(const World *world)
{
    return core_status(world->core, world->now_s).ending != ENDING_NONE;
}

static void rerun(World *world, guint named)
{
    g_autoptr(GPtrArray) chosen =
        is_ending(world) ? NULL : core_choose_reruns(world->core, named, NULL);
    for (guint i = 0; chosen && i < chosen->len; i++) {
        const TrialRecord *record = chosen->pdata[i];
        promises_allow_rerun(world, record);
        world_tell(world, (Event){EVENT_RERUN, .trial = record->id});
    }
}

/* 0 if no stored trial is cancelled for good. */
static guint last_dropped(const World *world)
{
    guint id = world->stored->len;
    while (id > 0 && !trial_record_is_dropped(world->stored->pdata[id - 1]))
        id--;
    return id;
}

static void queue(World *world)
{
    double point = param_from_unit(&world->spec->space.params[0], g_rand_double(world->luck));
    guint id = is_ending(world) ? 0 : core_check_point(world->core, &point, NULL);
    if (!id)
        return;
    world_tell(world, (Event){EVENT_QUEUED, .point = &point});
    const TrialRecord *record = NULL;
    for (guint i = 0; i < world->uncommitted->len; i++)
        if (((TrialRecord *)world->uncommitted->pdata[i])->id == id)
            record = world->uncommitted->pdata[i];
    g_assert_true(record && record->is_queued && record->point[0] == point);
}

void outside_happen(World *world, const Happening *happening)
{
    guint gpu = happening->serial;
    GpuSet this_and_above = world->offer.gpus & ~(GPU_BIT(gpu) - 1);
    switch (happening->kind) {
    case HAPPENS_VISIT:
    case HAPPENS_LEAVE:
        set_condition(world, gpu, happening->kind == HAPPENS_VISIT ? GPU_TAKEN : GPU_FREE);
        break;
    case HAPPENS_GPU_LOSS:
        set_condition(world, gpu, GPU_LOST);
        break;
    case HAPPENS_SILENCE:
        set_condition(world, gpu, GPU_SILENT);
        break;
    case HAPPENS_HOG:
    case HAPPENS_HOG_LEAVES:
        world->machine.memory_free =
            world->machine.memory_total / (happening->kind == HAPPENS_HOG ? 4 : 1);
        world_schedule(world, up_to(world, SURVEY_S), HAPPENS_SURVEY, 0, 0);
        break;
    case HAPPENS_STOP:
        world_tell(world, (Event){.kind = EVENT_STOP});
        break;
    case HAPPENS_DRAIN:
        world->offer.drained |= this_and_above;
        tell_of_changes(world, g_rand_boolean(world->luck) ? this_and_above : 0);
        break;
    case HAPPENS_ADD:
        world->offer.drained &= ~this_and_above;
        tell_of_changes(world, 0);
        break;
    case HAPPENS_CHANGE:
        world->spec->parallel = g_rand_int_range(world->luck, 1, 20);
        tell_of_changes(world, 0);
        break;
    case HAPPENS_TRIAL_STOP:
        world_tell(world, (Event){EVENT_STOP, .trial = MAX(world->stored->len, 1)});
        break;
    case HAPPENS_RERUN:
        rerun(world, g_rand_boolean(world->luck) ? last_dropped(world) : 0);
        break;
    case HAPPENS_QUEUE:
        queue(world);
        break;
    default:
        outside_survey(world);
    }
}
