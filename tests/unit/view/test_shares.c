/* Importance, from a store that a tuner is writing. */
#include "base/tree.h"
#include "store/writer.h"
#include "view/shares.h"

#include <poll.h>
#include <sqlite3.h>

enum { OUTER_VALUES = 60, INNER_VALUES = 4, TRIALS = OUTER_VALUES * INNER_VALUES };

typedef struct {
    char *folder;
    Spec *spec;
    Claim *claim;
    StoreWriter *writer;
    Experiment *experiment;
} Run;

/* Trials in the order of a grid, where only the inner parameter matters. */
static void store_trials(const Run *run, guint first, guint last)
{
    for (guint id = first; id <= last; id++) {
        guint outer = (id - 1) / INNER_VALUES, inner = (id - 1) % INNER_VALUES;
        g_autoptr(TrialRecord) record =
            trial_record_new(id, &run->spec->space, (double[]){outer, inner});
        record->state = TRIAL_DONE;
        record->scores[0] = inner;
        store_writer_put_trial(run->writer, record, true);
    }
    while (!store_writer_is_settled(run->writer)) {
        poll(&(struct pollfd){store_writer_fd(run->writer), POLLIN, 0}, 1, -1);
        g_ptr_array_unref(store_writer_take(run->writer, NULL));
    }
}

static void begin(Run *run, const void *data G_GNUC_UNUSED)
{
    const char *text = "{command: train, minimize: loss, budget: {trials: 999},"
                       " parameters: {outer: 0..99, inner: 0..3}}";
    run->folder = g_dir_make_tmp("besom-shares-XXXXXX", NULL);
    run->spec = spec_load(&(SpecSource){.path = "e.yaml", .text = text}, NULL);
    run->claim = claim_take(run->folder, NULL);
    run->writer = store_writer_open(run->folder, run->claim, run->spec, "/", NULL, NULL);
    store_trials(run, 1, TRIALS);
    run->experiment = experiment_open(run->folder, NULL);
    g_assert_nonnull(run->experiment);
}

static void end(Run *run, const void *data G_GNUC_UNUSED)
{
    experiment_free(run->experiment);
    store_writer_free(run->writer);
    claim_free(run->claim);
    spec_free(run->spec);
    tree_remove(run->folder, NULL);
    g_free(run->folder);
}

/* Whether no reader keeps the tuner from using its log again. */
static bool can_empty_log(const Run *run)
{
    g_autofree char *path = g_build_filename(run->folder, "live.db", NULL);
    sqlite3 *db = NULL;
    sqlite3_open(path, &db);
    sqlite3_exec(db, "SELECT * FROM experiment", NULL, NULL, NULL);
    int result = sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_close(db);
    return result == SQLITE_OK;
}

static void test_the_store_is_let_go_before_a_fit(Run *run, const void *data G_GNUC_UNUSED)
{
    store_trials(run, TRIALS + 1, TRIALS + 1);
    g_assert_false(can_empty_log(run));
    g_auto(Results) results = {0};
    g_assert_true(experiment_results(run->experiment, &results, NULL));
    g_assert_cmpuint(results.scored->len, ==, TRIALS);
    g_test_timer_start();
    while (!can_empty_log(run)) /* the tuner's own copy of the store reads it for a moment */
        g_assert_cmpfloat(g_test_timer_elapsed(), <, 20);
}

static void test_a_sample_keeps_out_of_step_with_a_grid(Run *run, const void *data G_GNUC_UNUSED)
{
    g_auto(Results) results = {0};
    g_assert_true(experiment_results(run->experiment, &results, NULL));
    g_autofree double *shares = shares_of(run->spec, &results, 0, OUTER_VALUES).shares;
    g_assert_cmpfloat(shares[1], >, 0.9);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/shares/lets-go", Run, NULL, begin, test_the_store_is_let_go_before_a_fit, end);
    g_test_add("/shares/grid", Run, NULL, begin, test_a_sample_keeps_out_of_step_with_a_grid, end);
    return g_test_run();
}
