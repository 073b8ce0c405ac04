#include "cli/show/describe.h"
#include "cli/show/results.h"
#include "cli/steering.h"
#include "view/capacity_view.h"

static void print_waits(const json_t *reply)
{
    const Style *style = style_for(stdout);
    const json_t *waits = json_object_get(reply, "waits");
    bool is_live = json_is_true(field(reply, "is_live"));
    json_int_t unlisted = is_live ? json_integer_value(field(reply, "waiting")) : 0;
    for (size_t i = 0; i < json_array_size(waits); i++) {
        const json_t *wait = json_array_get(waits, i);
        guint trial = json_integer_value(field(wait, "trial"));
        const char *reason = field_text_or(wait, "reason", ""),
                   *remedy = field_text(wait, "remedy");
        g_autofree char *line = describe_wait(trial, reason, style);
        puts(line);
        guint alike = 0;
        for (; field_is(json_array_get(waits, i + 1), "reason", reason); i++)
            alike += json_is_integer(field(json_array_get(waits, i + 1), "trial"));
        if (alike > 0)
            printf("  and so %s %u more\n", alike == 1 ? "does" : "do", alike);
        if (remedy)
            printf("  %swhat would let it start: %s%s\n", style->faint, remedy, style->off);
        unlisted -= (trial > 0) + alike;
    }
    if (unlisted > 0)
        printf("and %lld more behind these\n", unlisted);
    if (json_array_size(waits) == 0)
        puts("no trial is waiting");
}

static void print_holdings(const json_t *reply)
{
    const json_t *quotas = field(reply, "quotas"), *machines = field(reply, "machines");
    for (size_t i = 0; i < json_array_size(quotas); i++) {
        const json_t *quota = json_array_get(quotas, i);
        if (json_is_integer(field(quota, "limit")))
            printf("quota: the run holds %lld of %lld %s\n",
                   json_integer_value(field(quota, "ours")),
                   json_integer_value(field(quota, "limit")), field_text_or(quota, "name", ""));
    }
    size_t n_up = 0, count = json_array_size(machines);
    for (size_t i = 0; i < count; i++)
        n_up += field_is(json_array_get(machines, i), "state", "busy") ||
                field_is(json_array_get(machines, i), "state", "idle");
    if (count > 0)
        printf("workers: %zu up, %zu coming or going\n", n_up, count - n_up);
}

static int why(const Call *call, GError **error)
{
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    Tally tally;
    if (!experiment || !experiment_tally(experiment, &tally, error))
        return ERROR_MISTAKE;
    json_auto_t *reply = capacity_view(experiment, &tally);
    if (call_flag(call, "json")) {
        json_print_lines(json_object_get(reply, "waits"));
        return 0;
    }
    if (experiment->state == RUN_RUNNING)
        g_clear_pointer(&experiment->note, g_free); /* the waits say it, and more freshly */
    results_print_standing(experiment, &tally);
    print_holdings(reply);
    print_waits(reply);
    return 0;
}

const Command command_why = {
    .name = "why",
    .usage = "[NAME] [--json]",
    .summary = "Say why each waiting trial waits, and what would let it start",
    .examples = "  besom why\n"
                "  besom why digits --json\n",
    .flags = (const Flag[]){FLAG_JSON, {0}},
    .arguments_max = 1,
    .run = why,
};
