/* Prints a line of JSON with the plan and its CPU time for each case in the file that is named.
 * bench/fleet/cases.py says what a case is. */
#include "base/clock.h"
#include "fleet/plan.h"

#include <jansson.h>
#include <math.h>

static double number_at(const json_t *list, size_t index)
{
    return json_number_value(json_array_get(list, index));
}

static Shape read_shape(const json_t *list)
{
    return (Shape){{number_at(list, 0), number_at(list, 1), number_at(list, 2) * (1 << 30)}};
}

static PlanDemand read_demand(const json_t *pair, GPtrArray *owner)
{
    const json_t *list = json_array_get(pair, 1);
    PlanBundle *bundles = g_new(PlanBundle, json_array_size(list));
    g_ptr_array_add(owner, bundles);
    for (size_t i = 0; i < json_array_size(list); i++)
        bundles[i] = (PlanBundle){(guint)number_at(json_array_get(list, i), 0),
                                  read_shape(json_array_get(json_array_get(list, i), 1))};
    return (PlanDemand){(guint)number_at(pair, 0), bundles, json_array_size(list)};
}

static void print_plan(const PlanInput *input)
{
    double start_s = clock_thread_s();
    g_auto(FleetPlan) plan = fleet_plan(input);
    double ms = (clock_thread_s() - start_s) * 1e3;
    guint unserved = 0, machines = 0;
    for (guint i = 0; i < input->n_demands; i++)
        unserved += plan.unserved[i];
    for (guint i = 0; i < input->n_types; i++)
        machines += plan.counts[i];
    printf("{\"price\": %.17g, \"unserved\": %u, \"machines\": %u, \"ms\": %g}\n", plan.price,
           unserved, machines, ms);
}

static void run_case(const json_t *given)
{
    const json_t *demands = json_object_get(given, "demands");
    const json_t *rooms = json_object_get(given, "rooms"), *types = json_object_get(given, "types");
    g_autoptr(GPtrArray) bundles = g_ptr_array_new_with_free_func(g_free);
    g_autofree PlanDemand *demand_list = g_new(PlanDemand, json_array_size(demands));
    g_autofree Shape *room_list = g_new(Shape, json_array_size(rooms));
    g_autofree PlanType *type_list = g_new(PlanType, json_array_size(types));
    for (size_t i = 0; i < json_array_size(demands); i++)
        demand_list[i] = read_demand(json_array_get(demands, i), bundles);
    for (size_t i = 0; i < json_array_size(rooms); i++)
        room_list[i] = read_shape(json_array_get(rooms, i));
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *type = json_array_get(types, i);
        type_list[i] = (PlanType){read_shape(json_array_get(type, 0)), number_at(type, 1),
                                  (guint)number_at(type, 2), false};
    }
    print_plan(&(PlanInput){demand_list, json_array_size(demands), room_list,
                            json_array_size(rooms), type_list, json_array_size(types),
                            json_integer_value(json_object_get(given, "most")), INFINITY});
}

int main(int argc, char **argv)
{
    json_auto_t *cases = argc == 2 ? json_load_file(argv[1], 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(cases); i++)
        run_case(json_array_get(cases, i));
    return cases ? 0 : 2;
}
