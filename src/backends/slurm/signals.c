#include "backends/slurm/signals.h"

#include "backends/slurm/commands.h"
#include "backends/slurm/verdicts.h"
#include "base/timer.h"

enum { IDS_AT_ONCE = 1000 };
static const double GATHER_S = 0.005, RETRY_S = 2, EFFECT_S = 0.05;

/* --full reaches the batch script and its steps. Without --batch, SIGKILL is a plain cancel. */
static const char *const flags[N_SIGNALS][4] = {
    [SIGNAL_TERM] = {"--full", "--signal=TERM"},
    [SIGNAL_KILL] = {"--full", "--batch", "--signal=KILL"},
};

struct Signals {
    struct event_base *loop;
    Queue *queue;
    struct event *timer;
    GHashTable *wanted[N_SIGNALS]; /* sets of ids, as text */
    Errand *errand;
    SignalKind kind; /* of that errand */
    GPtrArray *sent; /* its ids */
};

static void sent_cb(void *data, const ErrandResult *result)
{
    Signals *signals = data;
    bool is_lost = result->trouble && verdict_is_unreachable(result->trouble);
    for (guint i = 0; is_lost && i < signals->sent->len; i++)
        g_hash_table_add(signals->wanted[signals->kind], g_strdup(signals->sent->pdata[i]));
    g_ptr_array_set_size(signals->sent, 0);
    signals->errand = NULL;
    queue_expect_news(signals->queue, EFFECT_S);
    timer_set(signals->timer, is_lost ? clock_steady_s() + RETRY_S : 0);
}

static void send_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Signals *signals = data;
    SignalKind kind = 0;
    while (kind < N_SIGNALS && g_hash_table_size(signals->wanted[kind]) == 0)
        kind++;
    if (kind == N_SIGNALS)
        return;
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, "scancel");
    for (const char *const *flag = flags[kind]; *flag; flag++)
        g_ptr_array_add(argv, (char *)*flag);
    GHashTableIter ids;
    g_hash_table_iter_init(&ids, signals->wanted[kind]);
    for (void *id; signals->sent->len < IDS_AT_ONCE && g_hash_table_iter_next(&ids, &id, NULL);) {
        g_hash_table_iter_steal(&ids);
        g_ptr_array_add(signals->sent, id);
        g_ptr_array_add(argv, id);
    }
    g_ptr_array_add(argv, NULL);
    signals->kind = kind;
    signals->errand =
        commands_run(signals->loop, (const char *const *)argv->pdata, NULL, sent_cb, signals);
}

void signals_send(Signals *signals, SignalKind kind, guint64 id)
{
    g_hash_table_add(signals->wanted[kind], g_strdup_printf("%" G_GUINT64_FORMAT, id));
    if (!signals->errand && !evtimer_pending(signals->timer, NULL))
        timer_set(signals->timer, clock_steady_s() + GATHER_S);
}

Signals *signals_new(struct event_base *loop, Queue *queue)
{
    Signals *signals = g_new(Signals, 1);
    *signals = (Signals){loop, queue, evtimer_new(loop, send_cb, signals),
                         .sent = g_ptr_array_new_with_free_func(g_free)};
    for (SignalKind kind = 0; kind < N_SIGNALS; kind++)
        signals->wanted[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return signals;
}

void signals_free(Signals *signals)
{
    errand_cancel(signals->errand);
    event_free(signals->timer);
    for (SignalKind kind = 0; kind < N_SIGNALS; kind++)
        g_hash_table_unref(signals->wanted[kind]);
    g_ptr_array_unref(signals->sent);
    g_free(signals);
}
