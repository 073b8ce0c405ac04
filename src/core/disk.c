/* Holds launches while the disk lacks room for their checkpoints. A running trial counts for a
 * whole one however much it has written, since a save that is safe needs room for two. */
#include "core/state.h"

#include "base/number.h"

/* For the store and the logs. */
static const gint64 RESERVE_BYTES = 4 << 20;

void disk_on_measured(Core *core, const Disk *disk)
{
    bool is_expected = spec_may_pause(core->spec) || core->spec->keep_checkpoints >= 0;
    gint64 spare = disk->free - RESERVE_BYTES, fitting = G_MAXINT;
    if (disk->checkpoint > 0 || (is_expected && spare < 0))
        fitting = MAX(spare, 0) / MAX(disk->checkpoint, 1);
    core->disk = *disk;
    core->is_disk_low = fitting <= core->active.length;
    /* The first trials go ahead, but those after them wait to hear what a checkpoint takes. */
    if (is_expected && disk->checkpoint < 0)
        fitting = MIN(fitting, core->sizing.parallel);
    core->disk_starts_left = CLAMP(fitting - core->active.length, 0, G_MAXINT);
}

Wait disk_wait(const Core *core)
{
    const Disk *disk = &core->disk;
    if (!core->is_disk_low)
        return (Wait){0, g_strdup("the room on the disk is being measured"), "a moment",
                      .is_routine = true};
    GString *reason = g_string_new(NULL);
    g_string_printf(reason, "disk space is low: %s is free", number_bytes((double)disk->free).text);
    if (disk->checkpoint > 0)
        g_string_append_printf(reason, ", and a checkpoint takes %s",
                               number_bytes((double)disk->checkpoint).text);
    return (Wait){0, g_string_free(reason, FALSE),
                  core->spec->keep_checkpoints < 0
                      ? "more free space, which `besom resume --keep-checkpoints N` would make"
                      : "more free space where the experiment is stored",
                  .is_routine = false};
}
