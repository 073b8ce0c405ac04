#include "trial/rerun.h"

#include "base/error.h"
#include "base/text.h"
#include "trial/layout.h"
#include "trial/standings.h"

GPtrArray *rerun_choose(const Spec *spec, const GPtrArray *lapsed, guint named)
{
    g_autoptr(GHashTable) points = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < lapsed->len; i++) {
        const TrialRecord *record = lapsed->pdata[i];
        if (named ? record->id == named : record->state == TRIAL_FAILED)
            g_hash_table_add(points, GUINT_TO_POINTER(point_of_trial(spec, record->id)));
    }
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < lapsed->len; i++) {
        TrialRecord *record = lapsed->pdata[i];
        if (g_hash_table_contains(points, GUINT_TO_POINTER(point_of_trial(spec, record->id))))
            g_ptr_array_add(chosen, record);
    }
    return chosen;
}

bool rerun_check(const Spec *spec, const GPtrArray *chosen, guint named, guint room, GError **error)
{
    if (spec->search == SEARCH_PBT)
        return fail(error, ERROR_MISTAKE,
                    "the members of a population train in step, so none can run again by itself");
    if (chosen->len == 0 && named)
        return fail(error, ERROR_MISTAKE,
                    "trial %u has neither failed nor been stopped for good; `besom trials` shows "
                    "how each stands",
                    named);
    if (chosen->len == 0)
        return fail(error, ERROR_MISTAKE, "no trial has failed");
    guint n_unspent = 0;
    for (guint i = 0; i < chosen->len; i++)
        n_unspent += !trial_state_is_spent(((TrialRecord *)chosen->pdata[i])->state);
    if (n_unspent > room)
        return fail(error, ERROR_MISTAKE,
                    "the budget has no room for %u cancelled trial%s; raise `trials` to %u",
                    n_unspent, text_plural(n_unspent), spec->budget.trials + n_unspent - room);
    return true;
}

bool rerun_lacks_checkpoint(const Spec *spec, const char *folder, guint trial)
{
    if (!spec->has_checkpoints || spec->keep_checkpoints < 0)
        return false;
    g_autofree char *own = trial_folder_path(folder, trial);
    g_autofree char *checkpoint = trial_checkpoint_path(own);
    return !g_file_test(checkpoint, G_FILE_TEST_EXISTS);
}

void rerun_reopen(TrialRecord *record, bool lacks_checkpoint)
{
    if (lacks_checkpoint || record->state == TRIAL_CANCELLED)
        text_set(&record->error, lacks_checkpoint ? TRIAL_ERROR_UNSAVED : NULL);
    record->state = TRIAL_WAITING;
    record->failures = 0;
}
