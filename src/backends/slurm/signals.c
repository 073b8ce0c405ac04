#include "backends/slurm/signals.h"

#include "backends/slurm/commands.h"
#include "backends/slurm/verdicts.h"
#include "base/timer.h"

/* Several calls of each kind may be under way, since one stays for over a minute when a job of its
 * has just been suspended. */
enum { IDS_A_CALL = 1000, CALLS_A_KIND = 3 };
static const double GATHER_S = 0.005, RETRY_S = 2, EFFECT_S = 0.05;

/* --full reaches the batch script and its steps. Without --batch, SIGKILL is a plain cancel. */
static const char *const flags[N_SIGNALS][4] = {
    [SIGNAL_TERM] = {"--full", "--signal=TERM"},
    [SIGNAL_KILL] = {"--full", "--batch", "--signal=KILL"},
};

typedef struct {
    Signals *signals;
    GHashTable *wanted; /* those of its kind */
    GPtrArray *ids;
    Errand *errand; /* NULL while it is free */
} Call;

struct Signals {
    struct event_base *loop;
    Jobs *jobs;
    Queue *queue;
    struct event *timer;
    GHashTable *wanted[N_SIGNALS], *killed; /* sets of ids, as text */
    Call calls[N_SIGNALS][CALLS_A_KIND];
};

static void sent_cb(void *data, const ErrandResult *result)
{
    Call *call = data;
    bool is_lost = result->end == ERRAND_EXITED && verdict_is_unreachable(result->err);
    if (result->trouble &&
        g_regex_match_simple("(?i)denied|permission", result->trouble, G_REGEX_RAW, 0))
        jobs_remark(
            call->signals->jobs,
            "scancel is refused the right to end this run's jobs; ask the cluster's administrator");
    for (guint i = 0; is_lost && i < call->ids->len; i++)
        g_hash_table_add(call->wanted, g_strdup(call->ids->pdata[i]));
    g_ptr_array_set_size(call->ids, 0);
    call->errand = NULL;
    queue_expect_news(call->signals->queue, EFFECT_S);
    timer_set(call->signals->timer, is_lost ? clock_steady_s() + RETRY_S : 0);
}

static void make_call(Call *call, SignalKind kind)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, "scancel");
    for (const char *const *flag = flags[kind]; *flag; flag++)
        g_ptr_array_add(argv, (char *)*flag);
    GHashTableIter ids;
    g_hash_table_iter_init(&ids, call->wanted);
    for (void *id; call->ids->len < IDS_A_CALL && g_hash_table_iter_next(&ids, &id, NULL);) {
        g_hash_table_iter_steal(&ids);
        g_ptr_array_add(call->ids, id);
        g_ptr_array_add(argv, id);
    }
    g_ptr_array_add(argv, NULL);
    call->errand =
        commands_run(call->signals->loop, (const char *const *)argv->pdata, NULL, sent_cb, call);
}

static void send_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Signals *signals = data;
    for (SignalKind kind = 0; kind < N_SIGNALS; kind++)
        for (Call *call = signals->calls[kind]; call < signals->calls[kind] + CALLS_A_KIND; call++)
            if (!call->errand && g_hash_table_size(call->wanted) > 0)
                make_call(call, kind);
}

void signals_send(Signals *signals, SignalKind kind, guint64 id)
{
    char *text = g_strdup_printf("%" G_GUINT64_FORMAT, id);
    if (kind == SIGNAL_KILL && !g_hash_table_add(signals->killed, g_strdup(text)))
        kind = SIGNAL_CANCEL;
    g_hash_table_add(signals->wanted[kind], text);
    if (!evtimer_pending(signals->timer, NULL))
        timer_set(signals->timer, clock_steady_s() + GATHER_S);
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Signals *signals_new(const EngineSetup *setup, Queue *queue)
{
    Signals *signals = g_new(Signals, 1);
    *signals = (Signals){setup->loop, setup->jobs, queue,
                         evtimer_new(setup->loop, send_cb, signals), .killed = new_set()};
    for (SignalKind kind = 0; kind < N_SIGNALS; kind++) {
        signals->wanted[kind] = new_set();
        for (int i = 0; i < CALLS_A_KIND; i++)
            signals->calls[kind][i] = (Call){signals, signals->wanted[kind],
                                             g_ptr_array_new_with_free_func(g_free), NULL};
    }
    return signals;
}

void signals_free(Signals *signals)
{
    for (SignalKind kind = 0; kind < N_SIGNALS; kind++) {
        g_hash_table_unref(signals->wanted[kind]);
        for (int i = 0; i < CALLS_A_KIND; i++) {
            errand_cancel(signals->calls[kind][i].errand);
            g_ptr_array_unref(signals->calls[kind][i].ids);
        }
    }
    g_hash_table_unref(signals->killed);
    event_free(signals->timer);
    g_free(signals);
}
