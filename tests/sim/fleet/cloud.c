/* The made-up cloud, behind provider.h, with the promises that concern machines. */
#include "world.h"

#include <string.h>

static const double GOING_S = 20;

typedef struct {
    CloudDone *done;
    void *data;
    CloudAnswer answer;
    GArray *machines;
} Call;

static GPtrArray *calls;

static void call_free(void *data)
{
    g_array_unref(((Call *)data)->machines);
    g_free(data);
}

static void answer(void *data)
{
    Call *call = data;
    call->answer.machines = (CloudMachine *)call->machines->data;
    call->answer.n_machines = call->machines->len;
    call->done(call->data, &call->answer);
    g_ptr_array_remove_fast(calls, call);
}

static Call *call_new(CloudDone *done, void *data)
{
    Call *call = g_new(Call, 1);
    *call = (Call){done, data, .machines = g_array_new(FALSE, FALSE, sizeof(CloudMachine))};
    g_ptr_array_add(calls, call);
    loop_later(&calls, up_to(world.weather.trip_s), answer, call);
    return call;
}

/* Asked once for the request, and once for the reply. */
static bool is_lost(Call *call)
{
    if (!is_now(world.weather.cloud_down) && !happens(world.weather.loss_odds))
        return false;
    call->answer = (CloudAnswer){CLOUD_UNSURE, .trouble = "the cloud does not answer"};
    g_array_set_size(call->machines, 0);
    return true;
}

static void show(Call *call, Life *life)
{
    double now_s = loop_now_s();
    CloudMachine machine = {
        life->id,
        life->zone ? "b" : "a",
        world.head.cluster->types[life->type].name,
        life->token,
        life->ip,
        .was_reclaimed = life->fate == FATE_IS_RECLAIMED && now_s >= life->left_s,
        .state = now_s >= life->going_s     ? MACHINE_GOING
                 : now_s >= life->stopped_s ? MACHINE_STOPPED
                                            : MACHINE_RUNNING,
    };
    g_array_append_val(call->machines, machine);
}

static void list(Provider *provider G_GNUC_UNUSED, CloudDone *done, void *data)
{
    Call *call = call_new(done, data);
    CloudMachine head = {"head", "a", .private_ip = "10.0.0.1", .is_head = true,
                         .state = MACHINE_RUNNING};
    g_array_append_val(call->machines, head);
    for (guint i = 0; i < world.lives->len; i++) {
        Life *life = world.lives->pdata[i];
        if (is_now((Spell){life->listed_s, life->going_s + GOING_S}))
            show(call, life);
    }
    is_lost(call);
}

static void check_limits(void)
{
    const Cluster *cluster = world.head.cluster;
    guint counts[N_TYPES] = {0}, count = 0;
    for (guint i = 0; i < world.lives->len; i++) {
        const Life *life = world.lives->pdata[i];
        counts[life->type] += loop_now_s() < life->going_s;
        count += loop_now_s() < life->going_s;
    }
    promise(ONLY_WHAT_IS_FREE, count <= cluster->max_workers);
    double price = 0;
    for (guint type = 0; type < N_TYPES; type++) {
        promise(ONLY_WHAT_IS_FREE, counts[type] <= cluster->types[type].max_workers);
        price += counts[type] * cluster->types[type].price_per_hour;
    }
    promise(ONLY_WHAT_IS_FREE, price + cluster->head.price_per_hour <= world.tuners[0].price_max);
}

static Life *add_life(const char *token, guint type, guint zone)
{
    double now_s = loop_now_s(), end_s = now_s + up_to(90);
    Fate fate = draw_index(world.luck, world.weather.fate_odds, FATE_COUNT);
    bool boots = fate != FATE_NEVER_BOOTS && fate != FATE_FAILS_TO_BOOT;
    bool ends = fate == FATE_POWERS_OFF || fate == FATE_IS_RECLAIMED || fate == FATE_DROPS_OUT;
    Life *life = g_new(Life, 1);
    *life =
        (Life){.type = type,
               .zone = zone,
               .fate = fate,
               .size = {type_sizes[type].cpus, fate == FATE_LACKS_GPUS ? 0 : type_sizes[type].gpus},
               .launched_s = now_s,
               .left_s = ends ? end_s : INFINITY,
               .stopped_s = fate == FATE_POWERS_OFF ? end_s : INFINITY,
               .going_s = fate == FATE_IS_RECLAIMED ? end_s : INFINITY,
               .guest_until_s = fate == FATE_HAS_A_GUEST ? end_s + 60 : 0};
    life->listed_s = now_s + up_to(world.weather.unlisted_s);
    life->joined_s = boots ? now_s + 1 + up_to(world.weather.boot_s) : INFINITY;
    g_snprintf(life->id, sizeof life->id, "%u", world.lives->len);
    g_snprintf(life->ip, sizeof life->ip, "10.1.%u.%u", world.lives->len / 256,
               world.lives->len % 256);
    g_strlcpy(life->token, token, sizeof life->token);
    g_ptr_array_add(world.lives, life);
    return life;
}

static void launch(Provider *provider G_GNUC_UNUSED, const Order *order, CloudDone *done,
                   void *data)
{
    const Weather *weather = &world.weather;
    guint type = order->type - world.head.cluster->types, zone = *order->zone == 'b';
    promise(NOTHING_LEFT, world.orders && strstr(world.orders, order->token));
    Call *call = call_new(done, data);
    if (is_lost(call))
        return;
    for (guint i = 0; i < world.lives->len; i++)
        if (g_str_equal(((Life *)world.lives->pdata[i])->token, order->token))
            show(call, world.lives->pdata[i]);
    if (call->machines->len > 0) {
        is_lost(call);
        return;
    }
    guint count = 0;
    if (is_now(weather->refusal[type]))
        call->answer = (CloudAnswer){CLOUD_REFUSED, .trouble = "not allowed"};
    else if (is_now(weather->no_quota[type]))
        call->answer = (CloudAnswer){CLOUD_NO_QUOTA, .trouble = "over the quota"};
    else if (is_now(weather->no_stock[type][zone]))
        call->answer = (CloudAnswer){CLOUD_NO_STOCK, .trouble = "sold out"};
    else
        count = happens(weather->partial_odds) ? (order->count + 1) / 2 : order->count;
    while (count-- > 0)
        show(call, add_life(order->token, type, zone));
    check_limits();
    is_lost(call);
}

static void remove_machine(Provider *provider G_GNUC_UNUSED, const CloudMachine *machine,
                           CloudDone *done, void *data)
{
    Life *life = world.lives->pdata[g_ascii_strtoull(machine->id, NULL, 10)];
    Call *call = call_new(done, data);
    if (is_lost(call))
        return;
    /* A machine that is given up as it boots may join, and be given work, at that very moment. */
    const Worker *worker = g_hash_table_lookup(world.scaler->by_id, life->id);
    promise(NOTHING_LOST, !ray_is_busy(life) || (worker->is_sought && !worker->joined_s));
    life->going_s = fmin(life->going_s, loop_now_s() + up_to(world.weather.trip_s));
    life->left_s = fmin(life->left_s, loop_now_s());
    is_lost(call);
}

static void stop(Provider *provider G_GNUC_UNUSED, const CloudMachine *machine, CloudDone *done,
                 void *data)
{
    g_assert_true(machine->is_head);
    for (guint i = 0; i < world.lives->len; i++)
        promise(NOTHING_LEFT, isfinite(((Life *)world.lives->pdata[i])->going_s));
    for (guint i = 0; i < world.n_tuners; i++)
        promise(NOTHING_LOST, world.tuners[i].state != TUNER_RUNS || !world.tuners[i].is_heard);
    world.is_head_stopped = !is_lost(call_new(done, data));
}

static void console(Provider *provider G_GNUC_UNUSED, const CloudMachine *machine G_GNUC_UNUSED,
                    CloudDone *done, void *data)
{
    Call *call = call_new(done, data);
    call->answer.text = "no boot device";
    is_lost(call);
}

static void free_provider(Provider *provider G_GNUC_UNUSED)
{
    loop_drop(&calls);
    g_clear_pointer(&calls, g_ptr_array_unref);
}

Provider *cloud_provider_new(void)
{
    static Provider provider = {.list = list,
                                .launch = launch,
                                .remove = remove_machine,
                                .stop = stop,
                                .console = console,
                                .free = free_provider,
                                .self_removal = "poweroff"};
    calls = g_ptr_array_new_with_free_func(call_free);
    return &provider;
}
