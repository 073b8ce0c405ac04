/* The requests for trials: "rerun" and "queue". */
#include "runner/state.h"

#include "base/fields.h"
#include "base/text.h"
#include "control/request_form.h"
#include "trial/rerun.h"

json_t *wishes_rerun(Runner *runner, const json_t *request, GError **error)
{
    const RunSetup *setup = &runner->setup;
    g_autoptr(GPtrArray) chosen =
        core_choose_reruns(runner->core, json_integer_value(field(request, "trial")), error);
    if (!chosen)
        return NULL;
    for (guint i = 0; i < chosen->len; i++) {
        guint id = ((TrialRecord *)chosen->pdata[i])->id;
        if (janitor_is_deleting(runner->janitor, id)) {
            error_set(error, ERROR_FAILED,
                      "the checkpoint of trial %u is being deleted; try again in a moment", id);
            return NULL;
        }
    }
    runner_notice(runner, "running %u trial%s again", chosen->len, text_plural(chosen->len));
    json_t *ids = json_array();
    for (guint i = 0; i < chosen->len; i++) {
        const TrialRecord *record = chosen->pdata[i];
        guint id = record->id;
        json_array_append_new(ids, json_integer(id));
        janitor_on_rerun(runner->janitor, record);
        runner_handle(runner, (Event){EVENT_RERUN, id,
                                      .lacks_checkpoint =
                                          rerun_lacks_checkpoint(setup->spec, setup->folder, id)});
    }
    return json_pack("{so}", "trials", ids);
}

json_t *wishes_queue(Runner *runner, const json_t *request, GError **error)
{
    const Spec *spec = runner->setup.spec;
    g_autoptr(GArray) values = request_params(request);
    g_autofree double *point = g_new(double, spec->space.n_params + 1);
    guint id = spec_read_point(spec, (SpecSetting *)values->data, values->len, point, error)
                   ? core_check_point(runner->core, point, error)
                   : 0;
    if (!id)
        return NULL;
    runner_notice(runner, "queued a point as trial %u", id);
    runner_handle(runner, (Event){EVENT_QUEUED, .point = point});
    return json_pack("{sI}", "trial", (json_int_t)id);
}
