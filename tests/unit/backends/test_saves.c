#include "backends/saves.h"

#include <glib/gstdio.h>

static const double TICK_S = 0.1;

/* Plays a script, a tick a letter, and gives the tick at which a halt at `halt_tick` goes ahead, or
 * -1. At 'w' it writes, at 'R' it reports, and at '.' it does neither. */
static int halt_in(const char *script, int halt_tick, HaltKind kind)
{
    Saves saves;
    Listing listing = {0};
    saves_begin(&saves, listing, 0);
    for (int tick = 0; script[tick]; tick++) {
        double now_s = (tick + 1) * TICK_S;
        saves_on_look(&saves, listing, now_s - 0.001);
        listing.signature += script[tick] == 'w';
        (script[tick] == 'R' ? saves_on_report : saves_on_look)(&saves, listing, now_s);
        if (tick == halt_tick)
            saves_on_halt(&saves);
        if (tick >= halt_tick && saves_allow(&saves, kind))
            return tick;
    }
    return -1;
}

static void test_a_script_that_saves_first_is_halted_at_its_report(void)
{
    const char *script = "..w..wR..w..wR..w..wR";
    g_assert_cmpint(halt_in(script, 6, HALT_AFTER_SAVE), ==, 6);
    g_assert_cmpint(halt_in(script, 8, HALT_BETWEEN_SAVES), ==, 8);
    for (int tick = 9; tick <= 13; tick++) {
        g_assert_cmpint(halt_in(script, tick, HALT_AFTER_SAVE), ==, 13);
        g_assert_cmpint(halt_in(script, tick, HALT_BETWEEN_SAVES), ==, 13);
        g_assert_cmpint(halt_in(script, tick, HALT_NOW), ==, tick);
    }
}

static void test_a_script_that_reports_first_is_halted_after_its_save(void)
{
    const char *script = "......Rw.w......Rw.w......R";
    g_assert_cmpint(halt_in(script, 6, HALT_AFTER_SAVE), ==, 13);
    g_assert_cmpint(halt_in(script, 16, HALT_AFTER_SAVE), >, 19);
    g_assert_cmpint(halt_in(script, 16, HALT_AFTER_SAVE), <, 26);
    g_assert_cmpint(halt_in(script, 16, HALT_BETWEEN_SAVES), ==, 16);
    g_assert_cmpint(halt_in(script, 18, HALT_BETWEEN_SAVES), >, 19);
}

static void test_a_long_gap_within_a_save_is_learned(void)
{
    const char *script = "..Rw......w..Rw......w..Rw......w..Rw......w..Rw......w..R";
    for (int tick = 14; tick < 24; tick++) {
        int halted = halt_in(script, tick, HALT_AFTER_SAVE);
        g_assert_cmpint(halted, >, 0);
        int since_report = (halted - 2) % 11;
        g_assert_true(since_report == 0 || since_report >= 8);
    }
}

static void test_a_rare_saver_is_waited_for_three_reports(void)
{
    g_assert_cmpint(halt_in(".R.R.R.R.R.R", 1, HALT_AFTER_SAVE), ==, 7);
    g_assert_cmpint(halt_in(".R.R.R.R.R.R", 1, HALT_BETWEEN_SAVES), ==, 1);
    g_assert_cmpint(halt_in(".wR..R..R.wR..R", 5, HALT_AFTER_SAVE), ==, 11);
}

static void test_a_folder_that_never_rests_does_not_hold_a_halt_for_ever(void)
{
    g_autoptr(GString) script = g_string_new(".R");
    for (int i = 0; i < 20; i++)
        g_string_append(script, "wwwR");
    g_assert_cmpint(halt_in(script->str, 2, HALT_AFTER_SAVE), >, 0);
}

static void test_before_the_first_report(void)
{
    g_assert_cmpint(halt_in("....", 1, HALT_BETWEEN_SAVES), ==, 1);
    g_assert_cmpint(halt_in("..ww.wR.", 2, HALT_BETWEEN_SAVES), ==, 6);
}

static void test_a_late_listing_is_not_trusted(void)
{
    Saves saves;
    saves_begin(&saves, (Listing){0}, 0);
    saves_on_look(&saves, (Listing){1, true}, 1);
    saves_on_report(&saves, (Listing){2, true}, 2);
    saves_on_look(&saves, (Listing){2, true}, 2.1);
    g_assert_false(saves_allow(&saves, HALT_BETWEEN_SAVES));
}

static void test_a_listing_sees_below_the_folder(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *inner = g_build_filename(folder, "inner", NULL);
    g_autofree char *file = g_build_filename(inner, "weights", NULL);
    g_mkdir(inner, 0700);
    g_assert_false(listing_of_folder(folder).has_files);
    g_file_set_contents(file, "1", -1, NULL);
    Listing before = listing_of_folder(folder);
    g_assert_true(before.has_files);
    g_assert_cmpuint(listing_of_folder(folder).signature, ==, before.signature);
    g_file_set_contents(file, "12", -1, NULL);
    g_assert_cmpuint(listing_of_folder(folder).signature, !=, before.signature);
    g_remove(file);
    g_remove(inner);
    g_remove(folder);
    g_assert_false(listing_of_folder(folder).has_files);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/saves/saves-first", test_a_script_that_saves_first_is_halted_at_its_report);
    g_test_add_func("/saves/reports-first",
                    test_a_script_that_reports_first_is_halted_after_its_save);
    g_test_add_func("/saves/gap", test_a_long_gap_within_a_save_is_learned);
    g_test_add_func("/saves/rare", test_a_rare_saver_is_waited_for_three_reports);
    g_test_add_func("/saves/restless",
                    test_a_folder_that_never_rests_does_not_hold_a_halt_for_ever);
    g_test_add_func("/saves/unreported", test_before_the_first_report);
    g_test_add_func("/saves/late", test_a_late_listing_is_not_trusted);
    g_test_add_func("/saves/listing", test_a_listing_sees_below_the_folder);
    return g_test_run();
}
