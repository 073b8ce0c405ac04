#include "runner/janitor.h"

#include "base/clock.h"
#include "base/tree.h"
#include "runner/sideline.h"
#include "store/home.h"
#include "trial/retention.h"

#include <sys/statvfs.h>

/* While trials are seen to save nothing, only a sample of them is looked at. */
static const double IDLE_LOOK_INTERVAL_S = 0.1;

typedef enum { CHORE_MEASURE, CHORE_COPY, CHORE_DELETE } ChoreKind;

typedef struct {
    ChoreKind kind;
    guint trial, source;
    GError *trouble;
    Disk disk;
} Chore;

struct Janitor {
    char *folder;
    JanitorNews *tell;
    void *data;
    Retention *retention;
    GArray *unneeded;
    GHashTable *deleting; /* trials */
    guint n_pending;
    double looked_s;
    _Atomic gint64 largest; /* checkpoint */

    Sideline *thread;
    GAsyncQueue *done;
    atomic_bool is_closing;
};

static void chore_free(Chore *chore)
{
    g_clear_error(&chore->trouble);
    g_free(chore);
}

Disk janitor_first_look(const Janitor *janitor)
{
    struct statvfs disk;
    bool is_known = statvfs(janitor->folder, &disk) == 0 && disk.f_blocks > 0;
    return (Disk){is_known ? (gint64)(disk.f_bavail * disk.f_frsize) : G_MAXINT64,
                  janitor->largest};
}

static void work(void *queued, void *data)
{
    Janitor *janitor = data;
    Chore *chore = queued;
    g_autofree char *checkpoint = home_checkpoint_folder(janitor->folder, chore->trial);
    if (chore->kind == CHORE_DELETE) {
        tree_remove(checkpoint, NULL);
    } else if (chore->kind == CHORE_COPY && !janitor->is_closing) {
        g_autofree char *source = home_checkpoint_folder(janitor->folder, chore->source);
        if (tree_remove(checkpoint, &chore->trouble))
            tree_copy(source, checkpoint, &janitor->is_closing, &chore->trouble);
    } else if (chore->trial && !janitor->is_closing) {
        gint64 bytes = tree_bytes(checkpoint);
        janitor->largest = MAX(janitor->largest, bytes);
    }
    chore->disk = janitor_first_look(janitor);
    g_async_queue_push(janitor->done, chore);
    sideline_wake(janitor->thread);
}

static void answered_cb(void *data)
{
    Janitor *janitor = data;
    for (Chore *chore; (chore = g_async_queue_try_pop(janitor->done)); chore_free(chore)) {
        if (chore->kind == CHORE_DELETE)
            g_hash_table_remove(janitor->deleting, GUINT_TO_POINTER(chore->trial));
        /* Of a run of deletions, the last tells all. */
        if (--janitor->n_pending == 0 || chore->kind != CHORE_DELETE)
            janitor->tell(janitor->data, (Event){EVENT_DISK, .disk = &chore->disk});
        if (chore->kind == CHORE_COPY)
            janitor->tell(janitor->data,
                          (Event){EVENT_COPIED, chore->trial,
                                  .text = chore->trouble ? chore->trouble->message : NULL});
    }
}

static void submit(Janitor *janitor, Chore chore)
{
    janitor->n_pending++;
    if (chore.kind == CHORE_DELETE)
        g_hash_table_add(janitor->deleting, GUINT_TO_POINTER(chore.trial));
    sideline_push(janitor->thread, g_memdup2(&chore, sizeof chore));
}

void janitor_copy(Janitor *janitor, guint source, guint trial)
{
    submit(janitor, (Chore){CHORE_COPY, trial, .source = source});
}

void janitor_measure(Janitor *janitor, guint trial)
{
    bool is_too_soon = clock_steady_s() < janitor->looked_s + IDLE_LOOK_INTERVAL_S;
    if (trial ? janitor->largest == 0 && is_too_soon : janitor->n_pending > 0)
        return;
    janitor->looked_s = trial ? clock_steady_s() : janitor->looked_s;
    submit(janitor, (Chore){CHORE_MEASURE, .trial = trial});
}

void janitor_on_stored(Janitor *janitor, const TrialRecord *record)
{
    retention_add(janitor->retention, record, g_array_set_size(janitor->unneeded, 0));
    for (guint i = 0; i < janitor->unneeded->len; i++)
        submit(janitor, (Chore){CHORE_DELETE, .trial = g_array_index(janitor->unneeded, guint, i)});
}

bool janitor_is_deleting(const Janitor *janitor, guint trial)
{
    return g_hash_table_contains(janitor->deleting, GUINT_TO_POINTER(trial));
}

void janitor_on_rerun(Janitor *janitor, const TrialRecord *record)
{
    retention_reopen(janitor->retention, record);
}

Janitor *janitor_new(const Spec *spec, const char *folder, struct event_base *loop,
                     JanitorNews *tell, void *data, GError **error)
{
    Janitor *janitor = g_new(Janitor, 1);
    *janitor = (Janitor){
        .folder = g_strdup(folder),
        .tell = tell,
        .data = data,
        .retention = retention_new(spec),
        .unneeded = g_array_new(FALSE, FALSE, sizeof(guint)),
        .deleting = g_hash_table_new(NULL, NULL),
        .largest = -1,
        .done = g_async_queue_new_full((GDestroyNotify)chore_free),
    };
    janitor->thread = sideline_new(loop, work, answered_cb, janitor, error);
    if (!janitor->thread)
        g_clear_pointer(&janitor, janitor_free);
    return janitor;
}

void janitor_free(Janitor *janitor)
{
    if (!janitor)
        return;
    janitor->is_closing = true;
    sideline_free(janitor->thread);
    g_async_queue_unref(janitor->done);
    g_array_unref(janitor->unneeded);
    g_hash_table_unref(janitor->deleting);
    retention_free(janitor->retention);
    g_free(janitor->folder);
    g_free(janitor);
}
