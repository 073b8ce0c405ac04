#include "runner/ending.h"

#include "base/number.h"
#include "base/text.h"

RunState ending_state(const CoreStatus *status)
{
    if (status->ending == ENDING_INTERRUPTED || status->ending == ENDING_STOPPED)
        return status->ending == ENDING_STOPPED ? RUN_STOPPED : RUN_INTERRUPTED;
    return ending_is_planned(status->ending) && status->has_result ? RUN_FINISHED : RUN_FAILED;
}

static char *describe_cause(const Spec *spec, const CoreStatus *status)
{
    const char *objective = spec->objectives[0].name;
    switch (status->ending) {
    case ENDING_TRIALS:
        return g_strdup_printf("the budget of %u trial%s is spent", spec->budget.trials,
                               text_plural(spec->budget.trials));
    case ENDING_TIME:
        return g_strdup_printf("the time budget of %s is spent",
                               number_duration(spec->budget.time_s).text);
    case ENDING_COST:
        return g_strdup_printf("the cost budget of %s is spent, but for an allowance for stopping",
                               number_dollars(spec->budget.cost).text);
    case ENDING_TARGET:
        return g_strdup_printf("%s reached the target of %s", objective,
                               number_exact(spec->budget.target).text);
    case ENDING_SPACE:
        return g_strdup("the space is used up (every point has been tried)");
    case ENDING_FAILURES:
        return g_strdup_printf("trials kept failing before any gave '%s'", objective);
    case ENDING_FAIL_FAST:
        return g_strdup_printf("trial %u failed, and fail_fast is set", status->last_failed);
    case ENDING_AMBIGUOUS:
        return g_strdup("the objective's name fits more than one metric");
    case ENDING_NO_CAPACITY:
    case ENDING_OBSTRUCTED:
        return g_strdup(status->trouble);
    case ENDING_STOPPED:
    case ENDING_INTERRUPTED:
    case ENDING_NONE:
        break;
    }
    return NULL;
}

char *ending_note(const Spec *spec, const CoreStatus *status)
{
    g_autofree char *cause = describe_cause(spec, status);
    if (ending_is_planned(status->ending) && !status->has_result)
        return g_strconcat(spec->repeats > 1 ? "no point had all its repeats done"
                                             : "no trial gave a score",
                           cause ? ", and " : NULL, cause, NULL);
    return g_steal_pointer(&cause);
}

bool ending_note_blames_cost(const Spec *spec, const char *note)
{
    g_autofree char *cause = describe_cause(spec, &(CoreStatus){.ending = ENDING_COST});
    return note && g_str_has_suffix(note, cause);
}
