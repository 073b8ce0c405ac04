#include "base/text.h"
#include "cli/steering.h"
#include "outpost/outpost.h"

#include <stdio.h>

static bool is_over(const Tuner *tuner, guint trial)
{
    g_autoptr(Experiment) experiment = experiment_open(tuner->folder, NULL);
    g_autoptr(TrialRecord) record = experiment ? experiment_trial(experiment, trial, NULL) : NULL;
    return record && trial_state_is_over(record->state);
}

static int stop(const Call *call, GError **error)
{
    guint trial = 0;
    if (call_flag(call, "trial") && !call_count(call_flag(call, "trial"), "--trial", &trial, error))
        return ERROR_MISTAKE;
    g_autoptr(Tuner) tuner = tuner_find(call_argument(call, 0), error);
    json_auto_t *reply = tuner ? tuner_ask(tuner, request_about("stop", trial), error) : NULL;
    if (!reply)
        return ERROR_FAILED;
    if (tuner->driver.is_away)
        fputs("besom: waiting for the jobs to end, which can take minutes\n", stderr);
    while (tuner_is_still_running(tuner) && !(trial && is_over(tuner, trial)))
        continue;
    if (!outpost_sweep(tuner->folder, error))
        return ERROR_FAILED;
    g_autofree char *resume = text_besom_line("resume", tuner->name);
    if (trial)
        printf("trial %u of %s has stopped\n", trial, tuner->name);
    else
        printf("%s has stopped; `%s` goes on with it\n", tuner->name, resume);
    return 0;
}

const Command command_stop = {
    .name = "stop",
    .usage = "[NAME] [--trial N]",
    .summary = "Stop a running experiment, or one of its trials, and wait until it has",
    .examples = "  besom stop\n"
                "  besom stop digits --trial 7\n",
    .flags =
        (const Flag[]){{"trial", 0, "N", "Cancel only this trial; another takes its place"}, {0}},
    .arguments_max = 1,
    .run = stop,
};
