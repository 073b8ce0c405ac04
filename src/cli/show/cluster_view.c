#include "cli/show/cluster_view.h"

#include "backends/ray/ray.h"
#include "base/fields.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/show/table.h"

#include <math.h>

static double number_at(const json_t *object, const char *key)
{
    return json_is_number(field(object, key)) ? json_number_value(field(object, key)) : NAN;
}

static void put_duration(Table *table, double seconds)
{
    table_cell(table, "", "%s",
               isnan(seconds) ? "" : number_duration(fmax(round(seconds), 1)).text);
}

static void put_price(Table *table, double price)
{
    table_cell(table, "", "%s", isnan(price) ? "not known" : number_dollars(price).text);
}

static void print_workers(const json_t *machines)
{
    if (json_array_size(machines) == 0) {
        puts("no workers");
        return;
    }
    const char *const keys[] = {"id", "type", "zone", "ip", "state"};
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table_titles(&table, (const char *[]){"worker", "type", "zone", "address", "state", "age",
                                              "idle", "an hour", NULL});
        table_end_row(&table);
        for (size_t i = 0; i < json_array_size(machines); i++) {
            const json_t *machine = json_array_get(machines, i);
            for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
                table_cell(&table, "", "%s", field_text_or(machine, keys[key], "-"));
            put_duration(&table, number_at(machine, "age"));
            put_duration(&table, number_at(machine, "idle"));
            put_price(&table, number_at(machine, "price_per_hour"));
            table_end_row(&table);
        }
    }
}

static void print_work(const json_t *standing)
{
    const json_t *experiments = field(standing, "experiments");
    for (size_t i = 0; i < json_array_size(experiments); i++) {
        const json_t *experiment = json_array_get(experiments, i);
        style_print_line(stdout, "%s: %.0f running, %.0f waiting",
                         field_text_or(experiment, "name", ""), number_at(experiment, "running"),
                         number_at(experiment, "waiting"));
    }
    for (size_t i = 0; i < json_array_size(field(standing, "unfetched")); i++) {
        const char *name = json_string_value(json_array_get(field(standing, "unfetched"), i));
        g_autofree char *status = text_besom_line("status", name);
        if (!field_find(experiments, "name", name))
            style_print_line(stdout, "%s: its results are on the head; `%s` fetches them", name,
                             status);
    }
    double asked = number_at(standing, "asked");
    if (asked > 0)
        printf("%.0f worker%s asked for; `besom cluster scale` changes that\n", asked,
               asked == 1 ? " was" : "s were");
    for (size_t i = 0; i < json_array_size(field(standing, "troubles")); i++)
        style_print_line(stdout, "trouble: %s",
                         json_string_value(json_array_get(field(standing, "troubles"), i)));
}

void cluster_view_print(const json_t *standing, const char *path, bool tells_login)
{
    double price = number_at(standing, "price_per_hour");
    bool is_absent = field_is(standing, "state", "absent");
    bool has_workers = json_array_size(field(standing, "machines")) > 0;
    style_print_line(stdout, "the cluster %s (%s, %s) %s%s%s%s%s", field_text(standing, "name"),
                     field_text(standing, "cloud"), field_text(standing, "region"),
                     !is_absent    ? "is "
                     : has_workers ? "has no head"
                                   : "has no machines",
                     is_absent ? "" : field_text(standing, "state"), isnan(price) ? "" : ", at ",
                     isnan(price) ? "" : number_dollars(price).text,
                     isnan(price) ? "" : " an hour");
    if (!is_absent)
        style_print_line(stdout, "head: %s in %s", field_text(standing, "head.id"),
                         field_text_or(standing, "head.zone", "its zone"));
    if (has_workers || field_is(standing, "state", "running"))
        print_workers(field(standing, "machines"));
    print_work(standing);
    if (!isnan(number_at(standing, "head_stops_in")))
        printf("unless it gets work, the head stops itself in %s\n",
               number_duration(fmax(round(number_at(standing, "head_stops_in")), 1)).text);
    if (field_is(standing, "state", "stopped"))
        style_print_line(
            stdout,
            "its disk is kept, and billed; `besom cluster up %s` starts it, and `besom "
            "cluster down %s` deletes it",
            path, path);
    else if (tells_login && field_text(standing, "ssh"))
        style_print_line(stdout, "to log in: %s", field_text(standing, "ssh"));
}

/* Of the smallest trials, on a cluster that is one such machine. */
static guint count_held(const Capacity *capacity, Shape shape)
{
    Cluster alone = *capacity->supply->cluster;
    Supply supply = *capacity->supply;
    alone.n_types = alone.max_workers = 0;
    supply.cluster = &alone;
    supply.head = shape;
    return ray_count_fitting(capacity->spec, &supply, &capacity->smallest, NULL);
}

void cluster_view_print_types(const Capacity *capacity)
{
    const Supply *supply = capacity->supply;
    const Cluster *cluster = supply->cluster;
    putchar('\n');
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table_titles(&table, (const char *[]){"node type", "at most", "CPUs", "GPUs",
                                              "whole trials on each", "an hour", NULL});
        table_end_row(&table);
        for (guint row = 0; row <= cluster->n_types; row++) {
            const NodeType *type = row ? &cluster->types[row - 1] : &cluster->head;
            Shape shape = row ? supply->types[row - 1].shape : supply->head;
            table_cell(&table, "", "%s%s", type->name,
                       row || g_str_equal(type->name, "head") ? "" : " (the head)");
            table_cell(&table, "", "%u", row ? MIN(type->max_workers, cluster->max_workers) : 1);
            table_cell(&table, "", "%s", number_brief(shape.of[SHAPE_CPUS]).text);
            table_cell(&table, "", "%s", number_brief(shape.of[SHAPE_GPUS]).text);
            table_cell(&table, "", "%u", count_held(capacity, shape));
            put_price(&table, supply->prices[row ? row - 1 : cluster->n_types]);
            table_end_row(&table);
        }
    }
    double price = cluster_view_price_max(supply);
    if (!isnan(price))
        printf("at its largest the cluster costs %s an hour\n", number_dollars(price).text);
}

double cluster_view_price_max(const Supply *supply)
{
    const Cluster *cluster = supply->cluster;
    if (!supply_check_prices(supply, NULL))
        return NAN;
    g_autofree bool *is_counted = g_new0(bool, cluster->n_types);
    double price = supply->prices[cluster->n_types];
    for (guint left = cluster->max_workers, round = 0; round < cluster->n_types; round++) {
        guint dearest = cluster->n_types;
        for (guint type = 0; type < cluster->n_types; type++)
            if (!is_counted[type] &&
                (dearest == cluster->n_types || supply->prices[type] > supply->prices[dearest]))
                dearest = type;
        guint count = MIN(left, cluster->types[dearest].max_workers);
        is_counted[dearest] = true;
        price += count * supply->prices[dearest];
        left -= count;
    }
    return price;
}
