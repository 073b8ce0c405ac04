#include "metrics/board.h"

#include <math.h>
#include <string.h>

enum { HELD_MAX = 1024, TAGS_MAX = 4096 };

typedef struct {
    char *tag;
    double value;
} Scalar;

struct Board {
    MetricReader *reader;
    GPtrArray *files;
    GHashTable *homes; /* of each tag, the folder that it was first seen in */
    BoardFile *latest; /* that a scalar came from */
};

struct BoardFile {
    Board *board;
    char *folder;
    Events events;
    GArray *held; /* of Scalar, all at `step` */
    double step;
    double counted; /* the last value of the counter; negative before the first */
};

static void scalar_clear(void *scalar)
{
    g_free(((Scalar *)scalar)->tag);
}

static void file_free(void *data)
{
    BoardFile *file = data;
    events_clear(&file->events);
    g_array_unref(file->held);
    g_free(file->folder);
    g_free(file);
}

Board *board_new(MetricReader *reader)
{
    Board *board = g_new(Board, 1);
    *board = (Board){reader, g_ptr_array_new_with_free_func(file_free),
                     .homes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    metric_reader_ignore_text(reader);
    return board;
}

void board_free(Board *board)
{
    if (!board)
        return;
    g_hash_table_unref(board->homes);
    g_ptr_array_unref(board->files);
    g_free(board);
}

/* A folder such as `version_3` or `Jan02_10-00-00` differs from trial to trial, and so is no part
 * of a name, unless the tag is in another folder too. */
static bool is_qualified(const BoardFile *file, const char *tag)
{
    static const char *const splits[] = {"train", "validation", "val", "eval", "test", NULL};
    GHashTable *homes = file->board->homes;
    const char *home = g_hash_table_lookup(homes, tag);
    if (!home && g_hash_table_size(homes) < TAGS_MAX)
        g_hash_table_insert(homes, g_strdup(tag), file->folder);
    return g_strv_contains(splits, file->folder) || (home && !g_str_equal(home, file->folder));
}

/* add_hparams writes metrics once more, in a folder that it names by the time. */
static bool is_named_by_time(const char *folder)
{
    return g_ascii_isdigit(*folder) && g_regex_match_simple("^\\d{10}\\.\\d+\\z", folder, 0, 0);
}

static bool is_restated(const BoardFile *file, const char *tag)
{
    const char *home = g_hash_table_lookup(file->board->homes, tag);
    return home && home != file->folder && is_named_by_time(file->folder) &&
           !is_named_by_time(home);
}

void board_file_release(BoardFile *file)
{
    MetricReader *reader = file->board->reader;
    const char *counter = metric_reader_counter(reader);
    double epoch = file->counted, step = fmax(file->step, 0);
    if (counter) {
        epoch = g_str_equal(counter, "step") ? step : fmax(file->counted, 0);
        step = -1;
    }
    for (guint i = 0; i < file->held->len; i++) {
        const Scalar *scalar = &g_array_index(file->held, Scalar, i);
        if (is_restated(file, scalar->tag))
            continue;
        g_autofree char *full =
            g_strconcat(*file->folder ? file->folder : ".", "/", scalar->tag, NULL);
        bool is_full = is_qualified(file, scalar->tag) || metric_reader_wants(reader, full);
        metric_reader_take(reader, is_full ? full : scalar->tag, scalar->tag, epoch, step,
                           scalar->value);
    }
    g_array_set_size(file->held, 0);
}

static void scalar_cb(void *data, const char *tag, double step, double value)
{
    BoardFile *file = data;
    const char *counter = metric_reader_counter(file->board->reader);
    /* A later file goes on from an earlier one, whose last values must not come after its own. */
    BoardFile *latest = file->board->latest;
    if (latest && latest != file &&
        (g_str_equal(latest->folder, file->folder) || is_named_by_time(file->folder)))
        board_file_release(latest);
    file->board->latest = file;
    if (step != file->step || file->held->len == HELD_MAX)
        board_file_release(file);
    file->step = step;
    g_array_append_vals(file->held, &(Scalar){g_strdup(tag), value}, 1);
    if (g_str_equal(tag, counter ? counter : "epoch") && isfinite(value) && value >= 0)
        file->counted = value;
}

BoardFile *board_add_file(Board *board, const char *folder)
{
    BoardFile *file = g_new(BoardFile, 1);
    *file = (BoardFile){.board = board,
                        .folder = g_utf8_make_valid(folder, -1),
                        .events = {.take = scalar_cb, .data = file},
                        .held = g_array_new(FALSE, FALSE, sizeof(Scalar)),
                        .counted = -1};
    g_array_set_clear_func(file->held, scalar_clear);
    g_ptr_array_add(board->files, file);
    return file;
}

Events *board_file_events(BoardFile *file)
{
    return &file->events;
}
