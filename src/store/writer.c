#include "store/writer.h"

#include "base/chore.h"
#include "store/batch.h"

#include <math.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Each commit waits for the disk, so they are rationed: a burst, then a steady rate. */
static const double COMMIT_INTERVAL_S = 0.1, COMMIT_BURST = 20;
static const double LINGER_S = 0.15, RETRY_S = 0.5;
/* Publishing copies the whole store, so it may take only a small share of the time. */
static const double PUBLISH_INTERVAL_MIN_S = 2, PUBLISH_SHARE_MAX = 0.01;

typedef struct {
    char text[16];
} Uid;

struct StoreWriter {
    Uid uid;
    char *folder;
    const Claim *claim;
    const Spec *spec;
    sqlite3 *db;
    GThread *thread;
    int event_fd;

    GMutex mutex; /* over all below */
    GCond wake;
    Batch *pending; /* NULL when empty */
    double pending_due_s;
    Batch *committing; /* stays while it fails */
    double last_commit_s, earliest_commit_s;
    GPtrArray *committed;
    guint64 last_ticket, committing_ticket, committed_ticket;
    GError *trouble;
    bool is_finishing;
};

static GPtrArray *new_records(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)trial_record_free);
}

/* Called with the mutex held, which it lets go meanwhile. */
static bool commit(StoreWriter *writer)
{
    if (!writer->committing) {
        writer->committing = g_steal_pointer(&writer->pending);
        writer->committing_ticket = writer->last_ticket;
    }
    g_mutex_unlock(&writer->mutex);
    GError *trouble = NULL;
    if (!batch_commit(writer->committing, writer->db, &trouble))
        database_run(writer->db, "PRAGMA wal_checkpoint", NULL); /* lets the log's room be reused */
    else if (writer->committing_ticket && !writer->committed_ticket)
        claim_beat(writer->claim, true);
    g_mutex_lock(&writer->mutex);

    double now_s = clock_steady_s();
    g_clear_error(&writer->trouble);
    writer->trouble = trouble;
    if (trouble) {
        writer->earliest_commit_s = now_s + RETRY_S;
    } else {
        writer->last_commit_s = now_s;
        writer->committed_ticket = writer->committing_ticket;
        batch_move_records(writer->committing, writer->committed);
        g_clear_pointer(&writer->committing, batch_free);
        writer->earliest_commit_s =
            fmax(writer->earliest_commit_s, now_s - COMMIT_BURST * COMMIT_INTERVAL_S) +
            COMMIT_INTERVAL_S;
    }
    eventfd_write(writer->event_fd, 1);
    return !trouble;
}

static double commit_due_s(const StoreWriter *writer)
{
    if (writer->committing)
        return writer->earliest_commit_s;
    return writer->pending ? fmax(writer->pending_due_s, writer->earliest_commit_s) : INFINITY;
}

/* Returns the earliest time to do it again. A failure only leaves other hosts an older view. */
static double publish(StoreWriter *writer, Chore *publishing)
{
    double began_s = clock_steady_s();
    database_publish(writer->db, writer->folder, NULL);
    double rest_s = chore_rest_s(publishing, began_s, PUBLISH_SHARE_MAX);
    return clock_steady_s() + fmax(PUBLISH_INTERVAL_MIN_S, rest_s);
}

static void *write_until_finished(void *data)
{
    StoreWriter *writer = data;
    database_run(writer->db, "PRAGMA synchronous = FULL; PRAGMA wal_checkpoint", NULL);
    double beat_s = 0, publish_s = 0;
    Chore publishing = {0};
    bool is_published = false;

    g_mutex_lock(&writer->mutex);
    while (!writer->is_finishing) {
        double now_s = clock_steady_s();
        double chore_s = is_published ? beat_s : fmin(beat_s, publish_s);
        if (now_s >= chore_s) {
            g_mutex_unlock(&writer->mutex);
            claim_beat(writer->claim, writer->committed_ticket > 0);
            beat_s = now_s + CLAIM_BEAT_S;
            if (!is_published && now_s >= publish_s) {
                publish_s = publish(writer, &publishing);
                is_published = true;
            }
            g_mutex_lock(&writer->mutex);
        } else if (now_s >= commit_due_s(writer)) {
            is_published &= !commit(writer);
        } else {
            double until_s = fmin(chore_s, commit_due_s(writer));
            g_cond_wait_until(&writer->wake, &writer->mutex, (gint64)ceil(until_s * 1e6));
        }
    }
    while ((writer->committing || writer->pending) && commit(writer))
        continue;
    g_mutex_unlock(&writer->mutex);
    return NULL;
}

static bool put_experiment(sqlite3 *db, const Spec *spec, const char *directory, Uid *uid,
                           GError **error)
{
    g_autoptr(sqlite3_stmt) put =
        database_prepare(db,
                         "INSERT INTO experiment VALUES (1, ?1, ?2, ?3, ?3, 0, ?4, NULL, NULL,"
                         "  lower(hex(randomblob(5))))"
                         " ON CONFLICT (id) DO UPDATE SET spec = ?1, directory = ?2 RETURNING uid",
                         error);
    if (!put)
        return false;
    sqlite3_bind_text(put, 1, spec_to_yaml(spec), -1, g_free);
    sqlite3_bind_text(put, 2, directory, -1, SQLITE_STATIC);
    sqlite3_bind_double(put, 3, clock_unix_s());
    sqlite3_bind_text(put, 4, run_state_name(RUN_RUNNING), -1, SQLITE_STATIC);
    if (sqlite3_step(put) == SQLITE_ROW)
        g_strlcpy(uid->text, (const char *)sqlite3_column_text(put, 0), sizeof uid->text);
    return database_finish(put, error);
}

static bool put_lessons(sqlite3 *db, const Spec *spec, const GPtrArray *lessons, GError **error)
{
    g_autoptr(sqlite3_stmt) put =
        database_prepare(db, "INSERT INTO lessons VALUES (?, ?, ?)", error);
    bool is_put = put && database_run(db, "BEGIN", error);
    for (guint i = 0; is_put && i < lessons->len; i++) {
        const Lesson *lesson = lessons->pdata[i];
        sqlite3_bind_int(put, 1, (int)lesson->kind);
        database_bind_doubles(put, 2, lesson->scores, spec->n_objectives);
        database_bind_doubles(put, 3, lesson->point, spec->space.n_params);
        sqlite3_step(put);
        is_put = database_finish(put, error);
    }
    return is_put && database_run(db, "COMMIT", error);
}

/* So that a store with other tables is refused before any trial has run for it. */
static bool try_commit(sqlite3 *db, const Spec *spec, GError **error)
{
    Batch *empty = batch_new(spec);
    bool is_committed = batch_commit(empty, db, error);
    batch_free(empty);
    return is_committed;
}

StoreWriter *store_writer_open(const char *folder, const Claim *claim, const Spec *spec,
                               const char *directory, const GPtrArray *lessons, GError **error)
{
    g_autoptr(sqlite3) db = database_open_live(folder, claim_has_moved(claim), error);
    Uid uid = {0};
    if (!db || !try_commit(db, spec, error) || !put_experiment(db, spec, directory, &uid, error) ||
        (lessons && lessons->len && !put_lessons(db, spec, lessons, error)))
        return NULL;

    StoreWriter *writer = g_new(StoreWriter, 1);
    *writer = (StoreWriter){
        .folder = g_strdup(folder),
        .uid = uid,
        .claim = claim,
        .spec = spec,
        .db = g_steal_pointer(&db),
        .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .committed = new_records(),
    };
    g_mutex_init(&writer->mutex);
    g_cond_init(&writer->wake);
    if (writer->event_fd < 0)
        error_set_errno(error, "cannot open a descriptor");
    else
        writer->thread = g_thread_try_new("store", write_until_finished, writer, error);
    if (!writer->thread)
        g_clear_pointer(&writer, store_writer_free);
    return writer;
}

void store_writer_finish(StoreWriter *writer)
{
    if (!writer->thread)
        return;
    g_mutex_lock(&writer->mutex);
    writer->is_finishing = true;
    g_cond_signal(&writer->wake);
    g_mutex_unlock(&writer->mutex);
    g_thread_join(g_steal_pointer(&writer->thread));

    /* With no room for a copy live.db stays, and serves readers and `resume` as after a crash. */
    bool is_published = database_publish(writer->db, writer->folder, NULL);
    g_clear_pointer(&writer->db, sqlite3_close_v2);
    if (is_published)
        database_remove_live(writer->folder);
}

void store_writer_free(StoreWriter *writer)
{
    if (!writer)
        return;
    store_writer_finish(writer);
    sqlite3_close_v2(writer->db);
    close(writer->event_fd);
    batch_free(writer->pending);
    batch_free(writer->committing);
    g_ptr_array_unref(writer->committed);
    g_clear_error(&writer->trouble);
    g_cond_clear(&writer->wake);
    g_mutex_clear(&writer->mutex);
    g_free(writer->folder);
    g_free(writer);
}

/* With the mutex held. The thread is woken only when its next commit has come nearer. */
static Batch *pending_batch(StoreWriter *writer, bool is_news)
{
    double was_due_s = commit_due_s(writer);
    if (!writer->pending) {
        writer->pending = batch_new(writer->spec);
        writer->pending_due_s = writer->last_commit_s + LINGER_S;
    }
    if (is_news)
        writer->pending_due_s = 0;
    if (commit_due_s(writer) < was_due_s)
        g_cond_signal(&writer->wake);
    return writer->pending;
}

void store_writer_put_trial(StoreWriter *writer, const TrialRecord *record, bool is_news)
{
    g_mutex_lock(&writer->mutex);
    batch_put_trial(pending_batch(writer, is_news), record);
    g_mutex_unlock(&writer->mutex);
}

void store_writer_put_curves(StoreWriter *writer, guint trial, const Report *report)
{
    if (!report->has_news)
        return;
    g_mutex_lock(&writer->mutex);
    batch_put_curves(pending_batch(writer, false), trial, report);
    g_mutex_unlock(&writer->mutex);
}

guint64 store_writer_put_run(StoreWriter *writer, const RunUpdate *update)
{
    g_mutex_lock(&writer->mutex);
    batch_put_run(pending_batch(writer, true), update);
    guint64 ticket = ++writer->last_ticket;
    g_mutex_unlock(&writer->mutex);
    return ticket;
}

void store_writer_hurry(StoreWriter *writer)
{
    g_mutex_lock(&writer->mutex);
    writer->pending_due_s = 0;
    if (!writer->trouble)
        writer->earliest_commit_s = 0;
    g_cond_signal(&writer->wake);
    g_mutex_unlock(&writer->mutex);
}

const char *store_writer_uid(const StoreWriter *writer)
{
    return writer->uid.text;
}

int store_writer_fd(const StoreWriter *writer)
{
    return writer->event_fd;
}

GPtrArray *store_writer_take(StoreWriter *writer, GError **error)
{
    eventfd_t count;
    eventfd_read(writer->event_fd, &count);
    g_mutex_lock(&writer->mutex);
    GPtrArray *committed = writer->committed;
    writer->committed = new_records();
    if (writer->trouble)
        error_set(error, ERROR_FAILED, "cannot store results in %s", writer->trouble->message);
    g_mutex_unlock(&writer->mutex);
    return committed;
}

guint64 store_writer_ticket(StoreWriter *writer)
{
    g_mutex_lock(&writer->mutex);
    guint64 ticket = writer->committed_ticket;
    g_mutex_unlock(&writer->mutex);
    return ticket;
}

bool store_writer_is_settled(StoreWriter *writer)
{
    g_mutex_lock(&writer->mutex);
    bool is_settled = !writer->pending && !writer->committing;
    g_mutex_unlock(&writer->mutex);
    return is_settled;
}
