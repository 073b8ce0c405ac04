#include "view/capacity_view.h"

#include "base/fields.h"
#include "base/text.h"
#include "outpost/outpost.h"

/* From the store alone: for a run that is over, or is on another host or another user's. */
static json_t *stored_waits(const Experiment *experiment, const Tally *tally)
{
    json_t *waits = json_array();
    bool is_running = experiment->state == RUN_RUNNING;
    g_autofree char *line = text_besom_line("resume", experiment->name);
    g_autofree char *resume = g_strdup_printf("`%s`", line);
    if (is_running && experiment->note)
        json_array_append_new(waits, json_pack("{sn so sn}", "trial", "reason",
                                               field_valid_text(experiment->note), "remedy"));
    else if (tally->counts[TRIAL_WAITING] > 0)
        json_array_append_new(
            waits, json_pack("{sn ss so}", "trial", "reason",
                             is_running ? "the run's own trials hold what it needs"
                                        : "the experiment is not running",
                             "remedy",
                             field_valid_text(is_running ? "the end of a running trial" : resume)));
    return waits;
}

json_t *capacity_view(const Experiment *experiment, const Tally *tally)
{
    g_autoptr(GError) trouble = NULL;
    json_auto_t *reply = experiment->state == RUN_RUNNING
                             ? outpost_ask(experiment->folder, &experiment->driver,
                                           json_pack("{ss}", "do", "capacity"), &trouble)
                             : NULL;
    json_t *view =
        json_pack("{sb so sn sn s[] so sI s[] s[] so sn}", "is_live", reply != NULL, "trouble",
                  trouble ? field_valid_text(trouble->message) : json_null(), "parallel", "reason",
                  "gpus", "waits", stored_waits(experiment, tally), "waiting",
                  (json_int_t)tally->counts[TRIAL_WAITING] + tally->counts[TRIAL_PAUSED], "quotas",
                  "machines", "cost", field_number(experiment->cost), "price_per_hour");
    json_object_update_existing(view, reply);
    return view;
}
