#include "spec/needs.h"

#include "base/number.h"
#include "spec/rules.h"

#include <math.h>

enum { NEED_CPUS = NEED_FIRST_POOL + POOL_CPUS, NEED_MEMORY = NEED_FIRST_POOL + POOL_MEMORY };
enum { UNITS_MAX = 1000000, WORKERS_MAX = 100000, SIZE_BYTES_MIN = 1 << 20 };
/* For all of a group together, so that a sum over the bundles cannot overflow. */
#define SIZE_BYTES_MAX 0x1p58

static const char unit_advice[] = "a memory needs a unit; write it like 4G or 512M";

const char *need_name(const Resources *resources, guint need)
{
    static const char *const names[] = {
        [NEED_COUNT] = "count", [NEED_GPUS] = "gpus", [NEED_GPU_MEMORY] = "gpu_memory"};
    return need < NEED_FIRST_POOL ? names[need] : resources->pool_names[need - NEED_FIRST_POOL];
}

static bool is_size(guint need)
{
    return need == NEED_MEMORY || need == NEED_GPU_MEMORY;
}

static bool is_learnt(const BundleRules *bundle, guint need)
{
    const Formula *formula = bundle->needs[need];
    return need == NEED_GPU_MEMORY && formula &&
           g_ascii_strcasecmp(formula->node->text, "auto") == 0;
}

static bool number_of(Frame *frame, const Formula *formula, double *number, GError **error)
{
    Value value = frame_value(frame, formula);
    if (value.type == TYPE_FAULT)
        return fail_in(error, formula, NULL, "%s", value.text);
    if (value.type == TYPE_TEXT)
        return fail_in(error, formula, NULL, "expected a number, but it comes to the text '%.60s'",
                       value.text);
    if (value.type == TYPE_NONE)
        return fail_in(error, formula, NULL,
                       "expected a number, but it comes to None; end it with 'or 0', or leave it "
                       "out");
    *number = value.number;
    return true;
}

/* What a formula for that need comes to, for each of `count`. A count is in millionths too. */
static bool amount_of(Frame *frame, const Formula *formula, guint need, guint count, Amount *amount,
                      GError **error)
{
    double number;
    if (!number_of(frame, formula, &number, error))
        return false;
    double most = is_size(need)        ? SIZE_BYTES_MAX / count
                  : need == NEED_COUNT ? WORKERS_MAX
                                       : UNITS_MAX;
    if (number < 0 || number > most)
        return fail_in(error, formula, NULL, "it comes to %s; give from 0 to %s",
                       number_brief(number).text,
                       (is_size(need) ? number_bytes : number_brief)(most).text);
    if (is_size(need) && number > 0 && number < SIZE_BYTES_MIN)
        return fail_in(error, formula, NULL, "it comes to only %s; %s", number_bytes(number).text,
                       unit_advice);
    /* The allowance keeps 0.29, which as a double is a little less, at 290000. */
    double scaled = is_size(need) ? number : number * AMOUNT_WHOLE + 1e-3;
    *amount = number > 0 ? MAX((Amount)scaled, 1) : 0;
    bool is_broken = *amount % AMOUNT_WHOLE != 0;
    if (need == NEED_COUNT && is_broken)
        return fail_in(error, formula, NULL, "it comes to %s; make it whole, as ceil(...) does",
                       number_brief(number).text);
    if (need == NEED_GPUS && is_broken && *amount > AMOUNT_WHOLE)
        return fail_in(error, formula, NULL,
                       "it comes to %s GPUs; give a share of one, or a whole number",
                       number_brief(number).text);
    return true;
}

/* With `fixed_only`, the rules that vary are passed over, and a count that varies is 1. */
static bool fill_bundle(Frame *frame, const Rules *rules, const BundleRules *given, bool fixed_only,
                        Bundle *bundle, GError **error)
{
    *bundle = (Bundle){.count = 1};
    for (guint need = 0; need < NEEDS_MAX && bundle->count > 0; need++) {
        const Formula *formula = given->needs[need];
        Amount amount;
        if (!formula || is_learnt(given, need) || (fixed_only && formula->varies))
            continue;
        if (!amount_of(frame, formula, need, bundle->count, &amount, error))
            return false;
        if (need == NEED_CPUS && amount == 0 && rules->n_bundles == 1)
            return fail_in(error, formula, NULL,
                           "a trial cannot run on 0 CPUs; give a number above 0");
        if (need == NEED_COUNT)
            bundle->count = amount / AMOUNT_WHOLE;
        else if (need == NEED_GPUS)
            bundle->gpus = amount;
        else if (need == NEED_GPU_MEMORY)
            bundle->gpu_memory = amount;
        else
            bundle->pools[need - NEED_FIRST_POOL] = amount;
    }
    return true;
}

bool needs_at(const Spec *spec, const double *point, Needs *needs, GError **error)
{
    const Rules *rules = spec->rules;
    *needs = rules->fixed;
    if (!rules->resources.varies)
        return true;
    Frame frame;
    frame_init(&frame, &spec->space, point, true);
    for (guint i = 0; i < rules->n_bundles; i++) {
        Bundle *bundle = &needs->bundles[needs->n_bundles];
        if (!fill_bundle(&frame, rules, &rules->bundles[i], false, bundle, error))
            return false;
        needs->n_bundles += bundle->count > 0;
    }
    return true;
}

static bool check_type(Frame *frame, const Formula *formula, guint need, GError **error)
{
    Type types = formula->root->types;
    if (!formula->varies && !formula_is_true(frame_value(frame, formula)))
        return true; /* 0 needs no unit, and what is unsound is refused with its reason */
    if (!(types & TYPES_NUMERIC))
        return fail_in(error, formula, NULL, "expected a number, but this is text");
    return !is_size(need) || (types & TYPE_SIZE) || fail_in(error, formula, NULL, unit_advice);
}

static bool read_capacity(Frame *frame, Rules *rules, GError **error)
{
    for (guint need = 0; need < NEEDS_MAX; need++) {
        const Formula *formula = rules->capacity[need];
        Amount amount;
        if (!formula)
            continue;
        if (formula->varies)
            return fail_in(error, formula, NULL,
                           "capacity is the same for all trials; name no parameter that varies");
        if (!check_type(frame, formula, need, error) ||
            !amount_of(frame, formula, need == NEED_GPUS ? NEED_COUNT : need, 1, &amount, error))
            return false;
        if (need == NEED_GPUS)
            rules->resources.capacity_gpus = (int)(amount / AMOUNT_WHOLE);
        else
            rules->resources.capacity[need - NEED_FIRST_POOL] = amount;
    }
    return true;
}

/* Adds to what is known of all points together. */
static bool survey_bundle(Frame *frame, Resources *resources, const BundleRules *given,
                          GError **error)
{
    for (guint need = 0; need < NEEDS_MAX; need++) {
        const Formula *formula = given->needs[need];
        if (formula && !is_learnt(given, need) && !check_type(frame, formula, need, error))
            return false;
        resources->varies |= formula && formula->varies;
    }
    resources->gives_cpus |= given->needs[NEED_CPUS] != NULL;
    resources->gives_memory |= given->needs[NEED_MEMORY] != NULL;
    resources->gives_gpus |= given->needs[NEED_GPUS] != NULL;
    resources->gives_gpu_memory |= given->needs[NEED_GPU_MEMORY] != NULL;
    resources->learns_gpu_memory |= is_learnt(given, NEED_GPU_MEMORY);
    return true;
}

bool rules_check_needs(Spec *spec, const double *point, GError **error)
{
    Rules *rules = spec->rules;
    Resources *resources = &rules->resources;
    Frame frame;
    frame_init(&frame, &spec->space, point, true);
    Needs fixed = {0};
    bool may_want_gpu = false;
    for (guint i = 0; i < rules->n_bundles; i++) {
        const BundleRules *given = &rules->bundles[i];
        Bundle *bundle = &fixed.bundles[fixed.n_bundles];
        if (!survey_bundle(&frame, resources, given, error) ||
            !fill_bundle(&frame, rules, given, true, bundle, error))
            return false;
        const Formula *gpus = given->needs[NEED_GPUS];
        may_want_gpu |= bundle->count > 0 && gpus && (gpus->varies || bundle->gpus > 0);
        fixed.n_bundles += bundle->count > 0;
    }
    resources->wants_no_gpu = resources->gives_gpus && !may_want_gpu;
    if (!resources->varies)
        rules->fixed = fixed;
    return read_capacity(&frame, rules, error);
}

const Resources *spec_resources(const Spec *spec)
{
    return &spec->rules->resources;
}

void needs_explain(const Spec *spec, const double *point, NeedVisitor *visit, void *data)
{
    static const guint first[] = {NEED_COUNT, NEED_CPUS, NEED_MEMORY, NEED_GPUS, NEED_GPU_MEMORY};
    const Rules *rules = spec->rules;
    Frame frame;
    frame_init(&frame, &spec->space, point, true);
    for (const BundleRules *bundle = rules->bundles; bundle < rules->bundles + rules->n_bundles;
         bundle++) {
        const char *bundle_why = bundle->why;
        for (guint i = 0; i < NEEDS_MAX; i++) {
            guint need = i < G_N_ELEMENTS(first) ? first[i] : i;
            const Formula *formula = bundle->needs[need];
            if (!formula)
                continue;
            Value value = frame_value(&frame, formula);
            NeedRule rule = {.bundle = bundle->name ? bundle->name : "main",
                             .name = need_name(&rules->resources, need),
                             .rule = formula->node->text,
                             .value = value.type & TYPES_NUMERIC ? value.number : NAN,
                             .is_size = is_size(need),
                             .why = formula->why,
                             .source = formula->node->place.source};
            if (!rule.why && formula->node->place.line > 0)
                rule.why = g_steal_pointer(&bundle_why);
            visit(&rule, data);
        }
    }
}

void needs_imply_gpus(const Spec *spec, Needs *needs)
{
    const Resources *resources = spec_resources(spec);
    for (guint i = 0; i < needs->n_bundles && !resources->gives_gpus; i++)
        if (needs->bundles[i].gpu_memory || (i == 0 && resources->learns_gpu_memory))
            needs->bundles[i].gpus = AMOUNT_WHOLE;
}
