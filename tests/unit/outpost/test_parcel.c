#include "base/fields.h"
#include "base/tree.h"
#include "outpost/cluster/parcel.h"

#include <unistd.h>

typedef struct {
    char *from, *to;
    FILE *stream;
} Ends;

static void set_up(Ends *ends, const void *data G_GNUC_UNUSED)
{
    *ends = (Ends){g_dir_make_tmp(NULL, NULL), g_dir_make_tmp(NULL, NULL), tmpfile()};
}

static void tear_down(Ends *ends, const void *data G_GNUC_UNUSED)
{
    g_assert_true(tree_remove(ends->from, NULL) && tree_remove(ends->to, NULL));
    g_free(ends->from);
    g_free(ends->to);
    fclose(ends->stream);
}

static void put(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0777);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void assert_holds(const char *folder, const char *name, const char *wanted)
{
    g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    g_assert_cmpstr(text, ==, wanted);
}

/* Ends the stream with a note, less `n_lost` bytes, and tells whether that note arrives. */
static bool deliver(Ends *ends, long n_lost, GError **error)
{
    parcel_put_note(ends->stream, json_pack("{ss}", "the", "end"));
    g_assert_cmpint(ftruncate(fileno(ends->stream), ftell(ends->stream) - n_lost), ==, 0);
    rewind(ends->stream);
    json_auto_t *note = parcel_take(ends->stream, ends->to, error);
    return field_is(note, "the", "end");
}

static void test_tree(Ends *ends, const void *data G_GNUC_UNUSED)
{
    const char *like_a_note = "\nbesom-parcel {\"the\": \"trap\"}\n";
    put(ends->from, "t/odd \xff\nname", like_a_note);
    put(ends->from, "t/deep/empty", "");
    put(ends->from, "other", "left");
    g_autofree char *link = g_build_filename(ends->from, "t/last", NULL);
    g_autofree char *loop = g_build_filename(ends->from, "t/loop", NULL);
    g_assert_true(symlink("../other", link) == 0 && symlink(".", loop) == 0);
    fputs("Welcome, with no newline", ends->stream);
    g_assert_true(parcel_put_tree(ends->stream, ends->from, "t", NULL) && deliver(ends, 0, NULL));
    assert_holds(ends->to, "t/odd \xff\nname", like_a_note);
    assert_holds(ends->to, "t/deep/empty", "");
    assert_holds(ends->to, "t/last", "left");
    assert_holds(ends->to, "other", NULL);
}

static void test_marks(Ends *ends, const void *data G_GNUC_UNUSED)
{
    g_autofree char *start = g_strnfill(100000, 'a'), *grown = g_strconcat(start, "more", NULL);
    const char *const files[][3] = {
        {"grown", start, grown}, {"cut", "a long log", "a log"}, {"other", "one", "two, longer"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        put(ends->to, files[i][0], files[i][1]);
        put(ends->from, files[i][0], files[i][2]);
        g_autofree char *mark = parcel_mark(ends->to, files[i][0]);
        g_assert_true(parcel_put_file(ends->stream, ends->from, files[i][0], mark, NULL));
    }
    g_assert_cmpint(ftell(ends->stream), <, 1000);
    g_assert_true(deliver(ends, 0, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_holds(ends->to, files[i][0], files[i][2]);
}

static void test_cut_off(Ends *ends, const void *data G_GNUC_UNUSED)
{
    g_autofree char *newer = g_strnfill(1000, 'n');
    g_autoptr(GError) error = NULL;
    put(ends->to, "store", "old");
    put(ends->from, "store", newer);
    g_assert_true(parcel_put_file(ends->stream, ends->from, "store", NULL, NULL));
    g_assert_false(deliver(ends, 500, &error));
    g_assert_no_error(error);
    assert_holds(ends->to, "store", "old");
}

static void test_outside(Ends *ends, const void *data G_GNUC_UNUSED)
{
    g_autoptr(GBytes) bytes = g_bytes_new("x", 1);
    g_autoptr(GError) error = NULL;
    parcel_put_bytes(ends->stream, "t/../beside", bytes);
    g_assert_false(deliver(ends, 0, &error));
    g_assert_error(error, BESOM_ERROR, ERROR_FAILED);
    assert_holds(ends->to, "beside", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/parcel/tree", Ends, NULL, set_up, test_tree, tear_down);
    g_test_add("/parcel/marks", Ends, NULL, set_up, test_marks, tear_down);
    g_test_add("/parcel/cut-off", Ends, NULL, set_up, test_cut_off, tear_down);
    g_test_add("/parcel/outside", Ends, NULL, set_up, test_outside, tear_down);
    return g_test_run();
}
