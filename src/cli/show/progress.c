#include "cli/show/progress.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/show/chart.h"
#include "cli/show/describe.h"
#include "cli/show/screen.h"
#include "store/home.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { BAR_COLUMNS = 24, TRIAL_ROWS_MAX = 12 };
/* Without a live view, a line now and then shows that the run is alive. Each gap is twice the last.
 */
static const double REMINDER_FIRST_S = 60, REMINDER_GAP_MAX_S = 3600;
/* A GPU can look taken for a moment after one of our own trials. */
static const double WAIT_TOLD_S = 0.4;

typedef struct {
    TrialRecord *record;
    double heard_s;
} Unfinished;

struct Progress {
    const Spec *spec;
    char *log_path;
    bool is_quiet, is_live, is_for_program;
    bool was_terminal[STDERR_FILENO + 1];
    Screen *screen;
    const Style *style;

    GTree *unfinished;  /* by id */
    GHashTable *lapsed; /* id to state, for those that may be run again */
    guint counts[TRIAL_STATE_COUNT];
    guint spent, spent_earlier;
    Standings *standings;
    TrialRecord *best[OBJECTIVES_MAX]; /* in each; with the scores of their points */
    Chart chart;

    GString *lines;         /* for the next refresh */
    double unusual_since_s; /* when the present unusual wait began; INFINITY without one */
    char *told_reason;      /* without its digits */
    double began;           /* Unix time */
    double began_s, spent_s, reminded_s;
};

static void unfinished_free(Unfinished *unfinished)
{
    trial_record_free(unfinished->record);
    g_free(unfinished);
}

static void put_result(const Progress *progress, const TrialRecord *record, bool is_best)
{
    const Style *style = progress->style;
    g_autofree char *params = describe_params(&progress->spec->space, record->point);
    g_autofree char *result =
        record->error ? text_printable(record->error) : describe_score(progress->spec, record);
    g_string_append_printf(progress->lines, "trial %u %s%s%s", record->id,
                           style_of_state(style, record->state), trial_state_name(record->state),
                           style->off);
    if (record->attempts > 1 && !progress->spec->has_checkpoints)
        g_string_append_printf(progress->lines, " at attempt %u", record->attempts);
    if (record->attempts > 0 && !isnan(record->ended))
        g_string_append_printf(progress->lines, " in %s",
                               number_duration(record->ended - record->started).text);
    if (record->state == TRIAL_PRUNED || record->state == TRIAL_PAUSED)
        g_string_append_printf(progress->lines, ", after %" G_GUINT64_FORMAT " report%s",
                               record->reports, text_plural((double)record->reports));
    g_string_append_printf(progress->lines, ": %s%s%s%s%s%s\n", result,
                           is_best ? " (best so far)" : "", *params ? "  " : "", style->faint,
                           params, style->off);
}

/* Returns whether the trial is, by itself, the best so far. */
static bool rank(Progress *progress, const TrialRecord *record)
{
    const Spec *spec = progress->spec;
    PointResult result;
    if (!standings_add(progress->standings, record, &result) || !result.is_scored)
        return false;
    chart_add(&progress->chart, result.scores[0]);
    bool is_best = false;
    for (guint i = 0; i < spec->n_objectives; i++) {
        TrialRecord **best = &progress->best[i];
        is_best =
            score_beats(&spec->objectives[i], result.scores[i], *best ? (*best)->scores[i] : NAN);
        if (!is_best)
            continue;
        trial_record_free(*best);
        *best = trial_record_copy(record, &spec->space);
        memcpy((*best)->scores, result.scores, sizeof result.scores);
    }
    return is_best && spec->n_objectives == 1 && spec->repeats == 1;
}

/* Takes back what was counted of a trial that turns out to run again. */
static void reopen(Progress *progress, guint id)
{
    void *state = NULL;
    if (!g_hash_table_steal_extended(progress->lapsed, GUINT_TO_POINTER(id), NULL, &state))
        return;
    progress->counts[GPOINTER_TO_UINT(state)]--;
    progress->spent -= trial_state_is_spent(GPOINTER_TO_UINT(state));
    progress->spent_earlier = MIN(progress->spent_earlier, progress->spent);
    standings_reopen(progress->standings, id);
}

static void stored_cb(void *data, const TrialRecord *record, bool is_earlier)
{
    Progress *progress = data;
    const Spec *spec = progress->spec;
    void *id = GUINT_TO_POINTER(record->id);
    const Unfinished *was = g_tree_lookup(progress->unfinished, id);
    bool is_same_attempt = was && was->record->attempts == record->attempts;
    double heard_s = is_same_attempt ? was->heard_s : clock_steady_s();
    bool is_newly_paused = record->state == TRIAL_PAUSED && was &&
                           (!is_same_attempt || was->record->state != TRIAL_PAUSED);
    if (is_newly_paused && !progress->is_quiet && (!progress->is_live || record->error))
        put_result(progress, record, false);
    reopen(progress, record->id);
    if (was)
        progress->counts[was->record->state]--;
    progress->counts[record->state]++;
    if (!trial_state_is_over(record->state)) {
        Unfinished now = {trial_record_copy(record, &spec->space), heard_s};
        g_tree_insert(progress->unfinished, id, g_memdup2(&now, sizeof now));
        return;
    }

    g_tree_remove(progress->unfinished, id);
    if (trial_record_has_lapsed(record))
        g_hash_table_insert(progress->lapsed, id, GUINT_TO_POINTER(record->state));
    progress->spent += trial_state_is_spent(record->state);
    progress->spent_earlier += is_earlier;
    progress->spent_s = progress->reminded_s = clock_steady_s();
    bool is_best = rank(progress, record);
    /* What an earlier tuner cancelled waits again, and may be cancelled again without running. */
    bool is_news =
        !is_earlier && (record->state != TRIAL_CANCELLED || record->ended > progress->began);
    bool tells_all = !progress->is_quiet && !progress->is_live;
    bool tells_failures = !progress->is_quiet || progress->is_for_program;
    if (is_news && (record->state == TRIAL_FAILED ? tells_failures : tells_all))
        put_result(progress, record, is_best);
}

static void heard_cb(void *data, guint trial)
{
    Unfinished *unfinished = g_tree_lookup(((Progress *)data)->unfinished, GUINT_TO_POINTER(trial));
    if (unfinished)
        unfinished->heard_s = clock_steady_s();
}

static void flush_lines(Progress *progress)
{
    if (progress->lines->len > 0)
        screen_print(progress->screen, progress->lines->str);
    g_string_truncate(progress->lines, 0);
}

static void notice_cb(void *data, const char *text)
{
    Progress *progress = data;
    g_autofree char *shown = text_printable(text);
    g_string_append_printf(progress->lines, "%sbesom:%s %s\n", progress->style->warning,
                           progress->style->off, shown);
    flush_lines(progress);
}

/* NAN while there is nothing to go by. */
static double time_left_s(const Progress *progress, const CoreStatus *status)
{
    double left_s = NAN, total = spec_trials_max(progress->spec);
    guint spent_now = progress->spent - progress->spent_earlier;
    if (spent_now > 0 && isfinite(total) && progress->counts[TRIAL_PAUSED] == 0) {
        double each_s = (progress->spent_s - progress->began_s) / spent_now;
        left_s =
            (total - progress->spent) * each_s - fmin(clock_steady_s() - progress->spent_s, each_s);
    }
    double budget_s = progress->spec->budget.time_s;
    return budget_s ? fmin(left_s, budget_s - status->elapsed_s) : left_s;
}

static void put_bar(const Progress *progress, const CoreStatus *status, GString *out)
{
    const Style *style = progress->style;
    double total = spec_trials_max(progress->spec), budget_s = progress->spec->budget.time_s;
    double share = fmax(progress->spent / total, budget_s ? status->elapsed_s / budget_s : 0);
    if (progress->spec->budget.cost)
        share = fmax(share, status->cost / progress->spec->budget.cost);
    int filled = (int)(fmin(share, 1) * BAR_COLUMNS);
    for (int i = 0; i < BAR_COLUMNS; i++)
        g_string_append_printf(out, "%s%s%s", i < filled ? style->accent : style->faint,
                               i < filled ? "█" : "░", style->off);
    g_string_append_printf(out, " %s%u", style->strong, progress->spent);
    if (isfinite(total))
        g_string_append_printf(out, "/%s", number_brief(total).text);
    g_string_append_printf(out, "%s trials", style->off);
    if (progress->counts[TRIAL_FAILED])
        g_string_append_printf(out, " (%s%u failed%s)", style->bad, progress->counts[TRIAL_FAILED],
                               style->off);
    for (TrialState state = TRIAL_PAUSED; state <= TRIAL_PRUNED; state++)
        if (state != TRIAL_DONE && progress->counts[state])
            g_string_append_printf(out, ", %u %s", progress->counts[state],
                                   trial_state_name(state));
    g_string_append_printf(out, ", %s", number_duration(round(fmax(status->elapsed_s, 1))).text);
    if (!isnan(status->cost))
        g_string_append_printf(out, ", %s", number_dollars(status->cost).text);
    double left_s = time_left_s(progress, status);
    if (status->ending != ENDING_NONE)
        g_string_append(out, ", stopping");
    else if (left_s >= 1)
        g_string_append_printf(out, ", about %s left", number_duration(round(left_s)).text);
    g_string_append_c(out, '\n');
}

static void put_standing(const Progress *progress, const CoreStatus *status, GString *out)
{
    put_bar(progress, status, out);
    for (guint i = 0; i < OBJECTIVES_MAX && progress->best[i]; i++) {
        g_autofree char *best =
            describe_best(progress->spec, i, progress->best[i], progress->style);
        g_string_append_printf(out, "%s\n", best);
    }
}

static void put_active(const Progress *progress, GString *out)
{
    guint active = 0;
    for (GTreeNode *at = g_tree_node_first(progress->unfinished); at; at = g_tree_node_next(at)) {
        const Unfinished *unfinished = g_tree_node_value(at);
        const TrialRecord *record = unfinished->record;
        if (!trial_state_is_active(record->state) || ++active > TRIAL_ROWS_MAX)
            continue;
        g_autofree char *line = describe_active(
            progress->spec, record, clock_steady_s() - unfinished->heard_s, progress->style);
        g_string_append_printf(out, "%s\n", line);
    }
    if (active > TRIAL_ROWS_MAX)
        g_string_append_printf(out, "  and %u more\n", active - TRIAL_ROWS_MAX);
}

static void put_wait(const Progress *progress, const Wait *wait, GString *out)
{
    g_autofree char *line = describe_wait(wait->trial, wait->reason, progress->style);
    g_string_append_printf(out, "%s\n", line);
}

/* That the next trial waits for a running one to end goes without saying. */
static void put_waits(const Progress *progress, const GArray *waits, GString *out)
{
    for (const Wait *wait = (Wait *)waits->data; wait < (Wait *)waits->data + waits->len; wait++)
        if ((wait->trial || !wait->is_routine) && !wait->is_paused)
            put_wait(progress, wait, g_string_append(out, "  "));
}

static void draw_frame(const Progress *progress, const CoreStatus *status, const GArray *waits,
                       guint columns, guint rows)
{
    const Style *style = progress->style;
    g_autoptr(GString) whole = g_string_new("\n");
    put_standing(progress, status, whole);
    if (rows > 3 * CHART_ROWS)
        chart_draw(&progress->chart, style, whole);
    put_waits(progress, waits, whole);
    put_active(progress, whole);

    /* A line that wrapped, or scrolled away, could not be erased. */
    g_autoptr(GString) frame = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(whole->str, "\n", -1);
    for (guint i = 0; lines[i + 1] && i + 1 < rows; i++) {
        style_put_clipped(frame, lines[i], columns - 1);
        g_string_append_c(frame, '\n');
    }
    screen_frame(progress->screen, frame->str);
}

static void remind(Progress *progress, const GArray *waits)
{
    double gap_s = progress->reminded_s - progress->spent_s;
    if (clock_steady_s() <
        progress->reminded_s + CLAMP(gap_s, REMINDER_FIRST_S, REMINDER_GAP_MAX_S))
        return;
    progress->reminded_s = clock_steady_s();
    g_autofree char *counts = describe_counts(progress->counts);
    g_string_append_printf(progress->lines, "so far %s\n", counts);
    put_waits(progress, waits, progress->lines);
    put_active(progress, progress->lines);
}

/* Once for each reason, however its figures drift. */
static void tell_of_wait(Progress *progress, const Wait *wait)
{
    progress->unusual_since_s = wait ? fmin(progress->unusual_since_s, clock_steady_s()) : INFINITY;
    if (clock_steady_s() < progress->unusual_since_s + WAIT_TOLD_S || !wait)
        return;
    g_auto(GStrv) words = g_strsplit_set(wait->reason, G_CSET_DIGITS ".", -1);
    g_autofree char *gist = g_strjoinv("", words);
    if (g_strcmp0(gist, progress->told_reason) == 0)
        return;
    g_free(progress->told_reason);
    progress->told_reason = g_steal_pointer(&gist);
    put_wait(progress, wait, progress->lines);
}

static void put_record(const Progress *progress, const char *key, const char *text)
{
    g_autoptr(GString) record = g_string_new("{");
    json_put_text_at(record, key, text);
    g_string_append_printf(progress->lines, "\x1e%s}\n", record->str);
}

static void put_view(const Progress *progress, const CoreStatus *status)
{
    g_autoptr(GString) view = g_string_new(NULL);
    put_standing(progress, status, view);
    put_record(progress, "view", view->str);
}

static void refresh_cb(void *data, const CoreStatus *status, const GArray *waits)
{
    Progress *progress = data;
    guint columns, rows;
    if (!progress->is_quiet && screen_size(&columns, &rows)) {
        draw_frame(progress, status, waits, columns, rows);
    } else {
        screen_frame(progress->screen, "");
        tell_of_wait(progress, waits_first_unusual(waits));
        if (!progress->is_quiet && !progress->is_live)
            remind(progress, waits);
    }
    if (progress->is_for_program)
        put_view(progress, status);
    flush_lines(progress);
}

static void leave_terminal(Progress *progress, bool leaves_all)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (!progress->was_terminal[fd] && !leaves_all)
            continue;
        progress->was_terminal[fd] = false;
        int log = open(progress->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        dup2(log, fd);
        close(log);
    }
    progress->is_live = false;
    progress->style = style_plain();
    screen_frame(progress->screen, "");
}

void progress_detach(Progress *progress)
{
    leave_terminal(progress, true);
}

void progress_serve_program(Progress *progress, const char *folder)
{
    progress->is_for_program = true;
    g_autofree char *name = g_uri_escape_string(folder, "/", FALSE); /* it need not be UTF-8 */
    put_record(progress, "folder", name);
    flush_lines(progress);
}

static void hung_up_cb(void *data)
{
    leave_terminal(data, false);
    notice_cb(data, "the terminal is gone; the run goes on");
}

Progress *progress_new(const Spec *spec, const char *folder, bool is_quiet)
{
    Progress *progress = g_new(Progress, 1);
    double now_s = clock_steady_s();
    *progress = (Progress){
        .spec = spec,
        .log_path = g_build_filename(folder, TUNER_LOG_NAME, NULL),
        .is_quiet = is_quiet,
        .was_terminal = {[STDOUT_FILENO] = isatty(STDOUT_FILENO), isatty(STDERR_FILENO)},
        .is_live = style_is_terminal(stderr),
        .screen = screen_new(),
        .style = style_for(stderr),
        .unfinished =
            g_tree_new_full(trial_ids_compare, NULL, NULL, (GDestroyNotify)unfinished_free),
        .lapsed = g_hash_table_new(NULL, NULL),
        .standings = standings_new(spec),
        .chart = {.objective = &spec->objectives[0]},
        .lines = g_string_new(NULL),
        .began = clock_unix_s(),
        .unusual_since_s = INFINITY,
        .began_s = now_s,
        .spent_s = now_s,
        .reminded_s = now_s,
    };
    return progress;
}

void progress_free(Progress *progress)
{
    if (!progress)
        return;
    flush_lines(progress);
    screen_free(progress->screen);
    g_tree_unref(progress->unfinished);
    g_hash_table_unref(progress->lapsed);
    standings_free(progress->standings);
    for (guint i = 0; i < OBJECTIVES_MAX; i++)
        trial_record_free(progress->best[i]);
    g_string_free(progress->lines, TRUE);
    g_free(progress->told_reason);
    g_free(progress->log_path);
    g_free(progress);
}

RunWatcher progress_watcher(Progress *progress)
{
    return (RunWatcher){stored_cb, heard_cb, notice_cb, refresh_cb, hung_up_cb, progress};
}
