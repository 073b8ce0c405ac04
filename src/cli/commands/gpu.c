#include "base/number.h"
#include "cli/show/table.h"
#include "cli/steering.h"
#include "devices/devices.h"
#include "runner/requests.h"

static void print_users(Table *table, const json_t *gpu)
{
    g_autoptr(GString) users = g_string_new(NULL);
    const json_t *trials = json_object_get(gpu, "trials");
    for (size_t i = 0; i < json_array_size(trials); i++)
        g_string_append_printf(users, "%s%lld",
                               i                             ? ", "
                               : json_array_size(trials) > 1 ? "trials "
                                                             : "trial ",
                               json_integer_value(json_array_get(trials, i)));
    const char *others = field_text_or(gpu, "others", "");
    table_cell(table, "", "%s%s%s", users->str, users->len && *others ? "; " : "", others);
}

static void print_gpus(const Call *call, const json_t *gpus)
{
    if (call_flag(call, "json")) {
        json_print_lines(gpus);
        return;
    }
    for (g_auto(Table) table = table_to(stdout); json_array_size(gpus) && table_pass(&table);) {
        table_titles(
            &table, (const char *[]){"GPU", "model", "memory used", "state", "who is on it", NULL});
        table_end_row(&table);
        for (size_t i = 0; i < json_array_size(gpus); i++) {
            const json_t *gpu = json_array_get(gpus, i);
            double total = json_number_value(json_object_get(gpu, "memory_total"));
            double used = total - json_number_value(json_object_get(gpu, "memory_free"));
            const char *state = field_text_or(gpu, "state", "");
            bool is_usable = g_str_equal(state, "free") || g_str_equal(state, "in use");
            table_cell(&table, "", "%s", field_text_or(gpu, "id", ""));
            table_cell(&table, "", "%s", field_text_or(gpu, "model", ""));
            table_cell(&table, "", "%s of %s", number_bytes(used).text, number_bytes(total).text);
            table_cell(&table, is_usable ? table.style->good : table.style->warning, "%s", state);
            print_users(&table, gpu);
            table_end_row(&table);
        }
    }
}

static void show_machine(const Call *call)
{
    g_autoptr(Devices) devices = devices_open(true);
    Offer offer = {.machine = devices_machine(devices), .gpus = ~(GpuSet)0};
    json_auto_t *gpus = requests_describe_gpus(&offer, NULL, offer.gpus);
    print_gpus(call, gpus);
    const char *remark = devices_remark(devices);
    if (json_array_size(gpus) == 0)
        fprintf(stderr, "No GPU is to be seen on this machine%s%s.\n", remark ? ": " : "",
                remark ? remark : "");
}

/* As a running experiment sees them if there is just one, or one is named; else as anyone does. */
static int show(const Call *call, const char *name, GError **error)
{
    g_autoptr(Tuner) tuner = tuner_find(name, name ? error : NULL);
    json_auto_t *reply =
        tuner ? tuner_ask(tuner, json_pack("{ss}", "do", "gpus"), name ? error : NULL) : NULL;
    if (json_array_size(json_object_get(reply, "gpus")) > 0)
        print_gpus(call, json_object_get(reply, "gpus"));
    else if (!*error)
        show_machine(call);
    return 0;
}

static bool holds_trials(const json_t *gpus)
{
    for (size_t i = 0; i < json_array_size(gpus); i++)
        if (json_array_size(json_object_get(json_array_get(gpus, i), "trials")) > 0)
            return true;
    return false;
}

/* The GPUs once they hold no trial; NULL if the run ends first, which frees them too. */
static json_t *await_drained(const Tuner *tuner, const char *ids)
{
    fputs("waiting for the trials on them to end\n", stderr);
    while (tuner_is_still_running(tuner)) {
        json_auto_t *reply =
            tuner_ask(tuner, json_pack("{ss ss}", "do", "gpus", "gpus", ids), NULL);
        if (reply && !holds_trials(json_object_get(reply, "gpus")))
            return json_incref(reply);
    }
    return NULL;
}

static int change(const Call *call, const char *verb, GError **error)
{
    const char *name = call->arguments->len > 2 ? call_argument(call, 1) : NULL;
    const char *ids = call_argument(call, name ? 2 : 1);
    if (!ids || !g_utf8_validate(ids, -1, NULL)) {
        error_set(error, ERROR_MISTAKE, "which GPUs? For example: besom gpu %s 0-5", verb);
        return ERROR_MISTAKE;
    }
    g_autoptr(Tuner) tuner = tuner_find(name, error);
    if (!tuner)
        return ERROR_MISTAKE;
    json_auto_t *reply = tuner_ask(tuner,
                                   json_pack("{ss ss so*}", "do", verb, "gpus", ids, "now",
                                             call_flag(call, "now") ? json_true() : NULL),
                                   error);
    json_auto_t *drained = NULL;
    bool must_wait = call_flag(call, "wait") && holds_trials(json_object_get(reply, "gpus"));
    if (must_wait)
        drained = await_drained(tuner, ids);
    print_gpus(call, json_object_get(must_wait ? drained : reply, "gpus"));
    return 0;
}

static int gpu(const Call *call, GError **error)
{
    const char *first = call_argument(call, 0);
    bool is_drain = g_strcmp0(first, "drain") == 0;
    if (!is_drain && (call_flag(call, "now") || call_flag(call, "wait")))
        error_set(error, ERROR_MISTAKE, "--now and --wait go with `besom gpu drain`");
    else if (is_drain || g_strcmp0(first, "add") == 0)
        return change(call, first, error);
    else if (call->arguments->len > 1)
        error_set(error, ERROR_MISTAKE, "unknown action '%s'; there are drain and add", first);
    else
        return show(call, first, error);
    return ERROR_MISTAKE;
}

const Command command_gpu = {
    .name = "gpu",
    .usage = "[drain | add] [NAME] [GPUS] [flags]",
    .summary = "Show the GPUs, take some from a running experiment, or give it more",
    .examples = "  besom gpu                       who is on each, and whether besom may use it\n"
                "  besom gpu drain 0-5             let the trials there finish, and start no more\n"
                "  besom gpu drain 0-5 --now --wait\n"
                "  besom gpu add digits 0-5\n",
    .flags = (const Flag[]){{"now", 0, NULL, "Stop the trials there; they wait and run again"},
                            {"wait", 0, NULL, "Return only when no trial is left on them"},
                            FLAG_JSON,
                            {0}},
    .arguments_max = 3,
    .run = gpu,
};
