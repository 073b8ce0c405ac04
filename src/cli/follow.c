#include "cli/follow.h"

#include "base/clock.h"
#include "cli/drive.h"
#include "outpost/cluster/tuner.h"
#include "outpost/outpost.h"
#include "runner/result.h"

#include <math.h>
#include <signal.h>

/* A look sends the whole store, so looks may take only a share of the time. */
static const double PAUSE_PER_LOOK = 2, PAUSE_S_MIN = 1, PAUSE_S_MAX = 10;
enum { INTERRUPTED_STATUS = 128 + SIGINT };

/* SIGINT is blocked, which also keeps a Ctrl-C from cutting off ssh. */
static bool await_interrupt(const sigset_t *interrupt, double took_s)
{
    double pause_s = CLAMP(PAUSE_PER_LOOK * took_s, PAUSE_S_MIN, PAUSE_S_MAX);
    return sigtimedwait(interrupt, NULL, &(struct timespec){(time_t)pause_s, 0}) == SIGINT;
}

static bool stop(const char *folder, GError **error)
{
    fputs("stopping the run; Ctrl-C again leaves that to the head\n", stderr);
    Driver driver = claim_driver(folder);
    json_auto_t *reply = outpost_ask(folder, &driver, json_pack("{ss}", "do", "stop"), error);
    g_prefix_error(error, "the run goes on, until `besom stop` gets through: ");
    return reply;
}

static int sum_up(const Call *call, const char *folder, const Away *away, GError **error)
{
    RunResult result = {0};
    gint64 told = 0;
    if (!call_flag(call, "quiet"))
        fputc('\n', stderr);
    if (!result_read(folder, &result, &told))
        result.trouble = g_strconcat("the tuner has ended: ", away->reason, NULL);
    int status = drive_sum_up(folder, &result, error);
    g_free(result.trouble);
    return status;
}

int follow(const Call *call, const char *folder, GError **error)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
    if (!call_flag(call, "quiet"))
        fputs("following the run, which goes on if this machine sleeps or is closed; Ctrl-C stops "
              "it\n",
              stderr);
    gint64 at = 0;
    for (bool is_stopping = false;;) {
        double began_s = clock_steady_s();
        outpost_refresh(folder);
        g_autoptr(Away) away = away_read(folder);
        if (!away)
            return fail(error, ERROR_FAILED, "%s is gone; the run on the head goes on", folder);
        g_autofree char *progress = tuner_read_progress(folder, away, &at);
        if (!call_flag(call, "quiet"))
            fputs(progress, stderr);
        if (away->stage != AWAY_ALIVE) {
            int status = sum_up(call, folder, away, error);
            return is_stopping ? INTERRUPTED_STATUS : status;
        }
        if (!await_interrupt(&interrupt, clock_steady_s() - began_s))
            continue;
        if (is_stopping || !stop(folder, error))
            return INTERRUPTED_STATUS;
        is_stopping = true;
    }
}
