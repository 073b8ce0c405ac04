#include "view/capacity_view.h"

#include "outpost/outpost.h"

/* From the store alone: for a run that is over, or is on another host or another user's. */
static json_t *stored_waits(const Experiment *experiment, const Tally *tally)
{
    json_t *waits = json_array();
    bool is_running = experiment->state == RUN_RUNNING;
    if (is_running && experiment->note)
        json_array_append_new(
            waits, json_pack("{sn ss sn}", "trial", "reason", experiment->note, "remedy"));
    else if (tally->counts[TRIAL_WAITING] > 0)
        json_array_append_new(
            waits,
            json_pack("{sn ss ss}", "trial", "reason",
                      is_running ? "the run's own trials hold what it needs"
                                 : "the experiment is not running",
                      "remedy", is_running ? "the end of a running trial" : "`besom resume`"));
    return json_pack("{so}", "waits", waits);
}

static json_t *ask(const Experiment *experiment, const char *what)
{
    if (experiment->state != RUN_RUNNING)
        return NULL;
    return outpost_ask(experiment->folder, &experiment->driver, json_pack("{ss}", "do", what),
                       NULL);
}

json_t *capacity_view_waits(const Experiment *experiment, const Tally *tally)
{
    json_t *reply = ask(experiment, "why");
    return reply ? reply : stored_waits(experiment, tally);
}

json_t *capacity_view(const Experiment *experiment, const Tally *tally)
{
    json_t *view = capacity_view_waits(experiment, tally);
    json_auto_t *gpus = ask(experiment, "gpus");
    json_object_update(view, gpus);
    return view;
}
