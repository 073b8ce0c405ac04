#include "web/feed.h"

#include "base/clock.h"
#include "base/timer.h"
#include "web/changes.h"

static const double HOLD_S = 1, CPU_SHARE_MAX = 0.03;
static const double PAUSE_RUNNING_S = 0.025, PAUSE_ENDED_S = 0.25;

struct Feeds {
    struct event_base *loop;
    Crew *crew;
    GHashTable *by_folder;
};

typedef struct {
    Exchange *exchange;
    guint64 since;
    double due_s;
} Waiter;

typedef struct {
    Crew *crew;
    char *folder;
    struct event *timer;
    GArray *waiters;

    /* The thread's, during a look. */
    GArray *served; /* the Waiters of this look; NULL between looks */
    RunState state;
    double next_look_s;
} Feed;

static bool is_answered(const Waiter *waiter)
{
    return waiter->exchange->reply->len > 0 || waiter->exchange->error;
}

static void answer(const Waiter *waiter, const Waiter *first, const Experiment *experiment)
{
    Exchange *exchange = waiter->exchange;
    while (first < waiter && (first->since != waiter->since || first->exchange->error))
        first++;
    if (first < waiter)
        g_string_assign(exchange->reply, first->exchange->reply->str);
    else
        changes_put(exchange->reply, experiment, waiter->since, false, &exchange->error);
}

/* One that is due takes the others along, which keeps pages in step and lets them share a reply. */
static bool is_any_due(const GArray *waiters)
{
    return g_array_index(waiters, Waiter, 0).due_s <= clock_steady_s();
}

static void look(void *data)
{
    Feed *feed = data;
    double began_s = clock_thread_s();
    g_autoptr(GError) error = NULL;
    g_autoptr(Experiment) experiment = experiment_open(feed->folder, &error);
    bool is_for_all = !experiment || experiment->state != feed->state || is_any_due(feed->served);
    const Waiter *first = (Waiter *)feed->served->data;
    for (const Waiter *waiter = first; waiter < first + feed->served->len; waiter++)
        if (!experiment)
            waiter->exchange->error = g_error_copy(error);
        else if (is_for_all || waiter->since != experiment->revision)
            answer(waiter, first, experiment);

    feed->state = experiment ? experiment->state : RUN_CRASHED;
    double pause_s = fmin((clock_thread_s() - began_s) / CPU_SHARE_MAX, HOLD_S);
    feed->next_look_s = clock_steady_s() +
                        fmax(pause_s, feed->state == RUN_RUNNING ? PAUSE_RUNNING_S : PAUSE_ENDED_S);
}

static void on_looked(void *data)
{
    Feed *feed = data;
    g_autoptr(GArray) served = g_steal_pointer(&feed->served);
    for (guint i = served->len; i-- > 0;) {
        const Waiter *waiter = &g_array_index(served, Waiter, i);
        if (is_answered(waiter))
            exchange_finish(waiter->exchange);
        else
            g_array_prepend_vals(feed->waiters, waiter, 1);
    }
    if (feed->waiters->len > 0)
        timer_set(feed->timer, feed->next_look_s);
}

static void timer_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Feed *feed = data;
    feed->served = feed->waiters;
    feed->waiters = g_array_new(FALSE, FALSE, sizeof(Waiter));
    crew_push(feed->crew, LANE_STORE, look, on_looked, feed);
}

static Feed *feed_for(Feeds *feeds, const char *folder)
{
    Feed *feed = g_hash_table_lookup(feeds->by_folder, folder);
    if (feed)
        return feed;
    feed = g_new(Feed, 1);
    *feed = (Feed){
        .crew = feeds->crew,
        .folder = g_strdup(folder),
        .timer = evtimer_new(feeds->loop, timer_cb, feed),
        .waiters = g_array_new(FALSE, FALSE, sizeof(Waiter)),
        .state = RUN_RUNNING,
    };
    g_hash_table_insert(feeds->by_folder, feed->folder, feed);
    return feed;
}

void feeds_hold(Feeds *feeds, Exchange *exchange)
{
    Waiter waiter = {exchange, .due_s = clock_steady_s() + HOLD_S};
    if (!changes_read_since(exchange, &waiter.since)) {
        exchange_finish(exchange);
        return;
    }
    Feed *feed = feed_for(feeds, exchange->folder);
    g_array_append_val(feed->waiters, waiter);
    if (!feed->served)
        timer_set(feed->timer, feed->next_look_s);
}

Feeds *feeds_new(struct event_base *loop, Crew *crew)
{
    return g_memdup2(&(Feeds){loop, crew, g_hash_table_new(g_str_hash, g_str_equal)},
                     sizeof(Feeds));
}
