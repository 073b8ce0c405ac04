#include "cli/show/needs_view.h"

#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/show/table.h"

#include <math.h>

typedef struct {
    Table *table;
    bool is_absent; /* the workers whose rules these are have a count of 0 */
} Listing;

static void put_rule_cb(const NeedRule *rule, void *data)
{
    Listing *listing = data;
    Table *table = listing->table;
    if (g_str_equal(rule->name, "count"))
        listing->is_absent = rule->value == 0;
    else if (listing->is_absent)
        return;
    NumberText value = rule->is_size ? number_bytes(rule->value) : number_brief(rule->value);
    bool is_main = g_str_equal(rule->bundle, "main");
    bool is_plain = isnan(rule->value) || g_str_equal(rule->rule, value.text);
    table_cell(table, table->style->accent, "%s%s%s", is_main ? "" : rule->bundle,
               is_main ? "" : ".", rule->name);
    table_cell(table, "", "%s", isnan(rule->value) ? rule->rule : value.text);
    table_cell(table, "", "%s%s", is_plain ? "" : "= ", is_plain ? "" : rule->rule);
    table_end_row(table);
    if (table_is_printing(table)) {
        g_autofree char *why = text_printable(rule->why ? rule->why : "as given");
        g_autofree char *source = text_printable(rule->source);
        printf("      %s%s (%s)%s\n", table->style->faint, why, source, table->style->off);
    }
}

void needs_view_print_rules(const Spec *spec, const double *point)
{
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table.indent = "  ";
        needs_explain(spec, point, put_rule_cb, &(Listing){.table = &table});
    }
}

static void put_json_rule_cb(const NeedRule *rule, void *data)
{
    GString *out = data;
    g_string_append_c(json_next_item(out), '{');
    json_put_text_at(out, "bundle", rule->bundle);
    json_put_text_at(out, "name", rule->name);
    json_put_text_at(out, "rule", rule->rule);
    json_put_number_at(out, "value", rule->value);
    json_put_text_at(out, "why", rule->why);
    json_put_text_at(out, "source", rule->source);
    g_string_append_c(out, '}');
}

void needs_view_put_json(GString *out, const Spec *spec, const Offer *offer, const double *point)
{
    Demand demand;
    if (!demand_at(spec, offer, point, &demand, NULL))
        return;
    g_string_append(out, ", \"bundles\": [");
    for (guint i = 0; i < demand.needs.n_bundles; i++) {
        const Bundle *bundle = &demand.needs.bundles[i];
        g_string_append_c(json_next_item(out), '{');
        json_put_number_at(out, "count", bundle->count);
        for (guint pool = 0; pool < offer->resources->n_pools; pool++)
            json_put_number_at(out, offer->resources->pool_names[pool],
                               (double)bundle->pools[pool] /
                                   (pool == POOL_MEMORY ? 1 : AMOUNT_WHOLE));
        json_put_number_at(out, "gpus", (double)bundle->gpus / AMOUNT_WHOLE);
        json_put_number_at(out, "gpu_memory", (double)bundle->gpu_memory);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "], \"rules\": [");
    needs_explain(spec, point, put_json_rule_cb, out);
    g_string_append_c(out, ']');
}
