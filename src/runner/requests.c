#include "runner/requests.h"

#include "base/fields.h"
#include "base/text.h"
#include "control/request_form.h"
#include "runner/state.h"

enum { WAITS_MAX = 100 };

static json_t *list_waits(const Runner *runner)
{
    g_autoptr(GArray) waits = core_waits(runner->core, WAITS_MAX);
    json_t *list = json_array();
    for (const Wait *wait = (Wait *)waits->data; wait < (Wait *)waits->data + waits->len; wait++)
        json_array_append_new(list, json_pack("{so so ss}", "trial",
                                              wait->trial ? json_integer(wait->trial) : json_null(),
                                              "reason", field_valid_text(wait->reason), "remedy",
                                              wait->remedy));
    return list;
}

static const char *gpu_state(const Offer *offer, guint index, bool has_trials)
{
    const Gpu *gpu = &offer->machine->gpus[index];
    if (gpu->is_hidden || !(offer->gpus & GPU_BIT(index)))
        return gpu->is_hidden ? "hidden" : "left out";
    if (gpu->condition == GPU_LOST)
        return "lost";
    if (offer->drained & GPU_BIT(index))
        return has_trials ? "draining" : "drained";
    if (gpu->condition == GPU_TAKEN)
        return "taken";
    return has_trials ? "in use" : "free";
}

json_t *requests_describe_gpus(const Offer *offer, const Core *core, GpuSet which)
{
    json_t *list = json_array();
    for (guint i = 0; i < offer->machine->n_gpus; i++) {
        if (!(which & GPU_BIT(i)))
            continue;
        const Gpu *gpu = &offer->machine->gpus[i];
        g_autoptr(GArray) ids = core ? core_trials_on(core, i) : NULL;
        json_t *trials = json_array();
        for (guint j = 0; ids && j < ids->len; j++)
            json_array_append_new(trials, json_integer(g_array_index(ids, guint, j)));
        json_array_append_new(
            list, json_pack("{ss so so ss sI sI so so}", "id", gpu->id, "uuid",
                            field_valid_text(gpu->uuid), "model", field_valid_text(gpu->model),
                            "state", gpu_state(offer, i, json_array_size(trials)), "memory_total",
                            (json_int_t)gpu->memory_total, "memory_free",
                            (json_int_t)gpu->memory_free, "trials", trials, "others",
                            *gpu->others ? field_valid_text(gpu->others) : json_null()));
    }
    return list;
}

static json_t *reply_with_gpus(const Runner *runner, GpuSet which)
{
    return json_pack("{so}", "gpus",
                     requests_describe_gpus(&runner->setup.capacity->offer, runner->core, which));
}

static json_t *describe_capacity(const Runner *runner)
{
    const Capacity *known = runner->setup.capacity;
    CoreStatus status = core_status(runner->core, 0);
    json_t *reply =
        json_pack("{si so so so sI s[] s[] so}", "parallel", known->sizing.parallel, "reason",
                  field_valid_text(known->sizing.reason), "gpus",
                  requests_describe_gpus(&known->offer, runner->core, ~(GpuSet)0), "waits",
                  list_waits(runner), "waiting", (json_int_t)status.waiting + status.paused,
                  "quotas", "machines", "price_per_hour", field_number(status.price_per_hour));
    json_object_update(reply, runner->holdings);
    return reply;
}

static json_t *describe_gpus(const Runner *runner, const json_t *request, GError **error)
{
    const char *ids = json_string_value(json_object_get(request, "gpus"));
    GpuSet which = ~(GpuSet)0;
    if (ids && !machine_select_gpus(runner->setup.capacity->offer.machine, ids, &which, error))
        return NULL;
    return reply_with_gpus(runner, which);
}

static json_t *change_gpus(Runner *runner, const json_t *request, bool is_drain, GError **error)
{
    Offer *offer = &runner->setup.capacity->offer;
    const char *ids = json_string_value(json_object_get(request, "gpus"));
    GpuSet which = 0;
    if (!offer->gpus) {
        error_set(error, ERROR_MISTAKE, "its trials use no GPU");
        return NULL;
    }
    if (!machine_select_gpus(offer->machine, ids, &which, error))
        return NULL;
    offer->gpus |= is_drain ? 0 : which;
    offer->drained = is_drain ? (offer->drained | which) & offer->gpus : offer->drained & ~which;
    g_autofree char *names = machine_name_gpus(offer->machine, which);
    runner_notice(runner, "%s GPU%s %s", is_drain ? "draining" : "adding",
                  text_plural(gpu_set_count(which)), names);
    runner_resize(runner, is_drain && json_is_true(json_object_get(request, "now")) ? which : 0);
    return reply_with_gpus(runner, which);
}

/* The budget is exact, so it cannot drop below the trials that have begun. */
static bool check_budget(const Runner *runner, const GArray *settings, GError **error)
{
    g_autofree char *text = spec_to_yaml(runner->setup.spec);
    SpecSource source = {runner->setup.folder, text, (SpecSetting *)settings->data, settings->len,
                         NULL};
    g_autoptr(Spec) changed = spec_load(&source, error);
    CoreStatus status = core_status(runner->core, 0);
    guint begun = status.spent + status.active + status.paused;
    if (changed && changed->budget.trials && changed->budget.trials < begun)
        return fail(error, ERROR_MISTAKE,
                    "%u trials have begun already; give at least that, or use `besom stop`", begun);
    if (changed && changed->budget.cost && !runner->setup.spec->budget.cost && isnan(status.cost))
        return fail(error, ERROR_MISTAKE,
                    "a cost budget cannot be kept while no price is known; a run has one from the "
                    "cloud's price list, if it may read that, or from price_per_hour");
    return changed;
}

static json_t *set(Runner *runner, const json_t *request, GError **error)
{
    g_autoptr(GArray) settings = request_settings(request);
    g_autoptr(GString) said = g_string_new(NULL);
    for (guint i = 0; i < settings->len; i++) {
        const SpecSetting *setting = &g_array_index(settings, SpecSetting, i);
        g_string_append_printf(said, " %s=%s", setting->flag, setting->value);
    }
    if (!check_budget(runner, settings, error) ||
        !spec_change(runner->setup.spec, (SpecSetting *)settings->data, settings->len, error))
        return NULL;
    runner_notice(runner, "set%s", said->str);
    if (runner->remote)
        runner->remote->on_changed(runner->remote);
    runner_resize(runner, 0);
    const Sizing *sizing = &runner->setup.capacity->sizing;
    return json_pack("{si ss}", "parallel", sizing->parallel, "reason", sizing->reason);
}

static json_t *stop(Runner *runner, const json_t *request, GError **error)
{
    guint trial = json_integer_value(json_object_get(request, "trial"));
    if (trial && !core_has_trial(runner->core, trial)) {
        error_set(error, ERROR_MISTAKE, "trial %u is neither running nor waiting", trial);
        return NULL;
    }
    runner_handle(runner, (Event){EVENT_STOP, .trial = trial});
    return json_object();
}

static json_t *answer(Runner *runner, RequestKind kind, const json_t *request, GError **error)
{
    switch (kind) {
    case REQUEST_CAPACITY:
        return describe_capacity(runner);
    case REQUEST_GPUS:
        return describe_gpus(runner, request, error);
    case REQUEST_ADD:
    case REQUEST_DRAIN:
        return change_gpus(runner, request, kind == REQUEST_DRAIN, error);
    case REQUEST_SET:
        return set(runner, request, error);
    case REQUEST_STOP:
        return stop(runner, request, error);
    case REQUEST_RERUN:
        return wishes_rerun(runner, request, error);
    case REQUEST_QUEUE:
        return wishes_queue(runner, request, error);
    case REQUEST_UNKNOWN:
        break;
    }
    g_assert_not_reached();
}

json_t *requests_handle(void *data, const json_t *request, guint64 *ticket, GError **error)
{
    Runner *runner = data;
    if (!request_check(request, error))
        return NULL;
    RequestKind kind = request_kind(request);
    bool is_change = kind != REQUEST_CAPACITY && kind != REQUEST_GPUS && kind != REQUEST_STOP;
    if (is_change && core_status(runner->core, 0).ending != ENDING_NONE) {
        error_set(error, ERROR_MISTAKE, "it is already ending; `besom resume` can go on with it");
        return NULL;
    }
    json_t *reply = answer(runner, kind, request, error);
    if (reply && is_change)
        *ticket = runner_store_changes(runner);
    return reply;
}
