#include "base/dist.h"
#include "base/tree.h"

#include <stdlib.h>
#include <string.h>

static char *root;

static void put(const char *folder, const char *name, const char *content, gsize size)
{
    g_autofree char *path = g_build_filename(root, folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    g_assert_true(g_file_set_contents_full(path, content, (gssize)size, 0, 0700, NULL));
}

/* What a copy of this program says that is `program` under the root. */
static char *ask(const char *program, const char *named)
{
    g_autofree char *self = NULL;
    gsize size = 0;
    g_assert_true(g_file_get_contents("/proc/self/exe", &self, &size, NULL));
    put(".", program, self, size);
    g_autofree char *path = g_build_filename(root, program, NULL);
    g_auto(GStrv) env = g_environ_setenv(g_get_environ(), "BESOM_DIST", named, TRUE);
    char *answer = NULL;
    g_assert_true(g_spawn_sync(root, (char *[]){path, "--find", NULL}, env, 0, NULL, NULL, &answer,
                               NULL, NULL, NULL));
    return answer;
}

static void assert_finds(const char *program, const char *named, const char *folder)
{
    put(folder, DIST_PROGRAM, "", 0);
    put(folder, DIST_CERTIFICATES, "", 0);
    g_autofree char *answer = ask(program, named), *expected = g_build_filename(root, folder, NULL);
    g_assert_cmpstr(answer, ==, expected);
}

static void test_it_is_found_near_the_program(void)
{
    assert_finds("build/besom", "", "build/dist/" DIST_NAME);
    assert_finds("build/asan/besom", "", "build/dist/" DIST_NAME);
    assert_finds("renamed/bin/tuner", "", "renamed");
}

static void test_the_variable_comes_first(void)
{
    assert_finds("own/bin/tuner", "", "own");
    assert_finds("own/bin/tuner", "other", "other");
    assert_finds("own/bin/tuner", "outer", "outer/" DIST_NAME);
}

static void test_a_miss_says_how_to_make_it(void)
{
    g_autofree char *unnamed = ask("usr/bin/besom", ""), *misnamed = ask("usr/bin/besom", "usr");
    g_assert_nonnull(strstr(unnamed, "run `./dev dist`"));
    g_assert_true(g_str_has_prefix(misnamed, "BESOM_DIST: usr is not"));
}

int main(int argc, char **argv)
{
    if (argc == 2 && g_str_equal(argv[1], "--find")) {
        g_autoptr(GError) error = NULL;
        g_autofree char *folder = dist_find(&error);
        g_print("%s", folder ? folder : error->message);
        return 0;
    }
    g_test_init(&argc, &argv, NULL);
    g_autofree char *scratch = g_dir_make_tmp("besom-dist-XXXXXX", NULL);
    root = realpath(scratch, NULL);
    g_test_add_func("/dist/near", test_it_is_found_near_the_program);
    g_test_add_func("/dist/variable", test_the_variable_comes_first);
    g_test_add_func("/dist/miss", test_a_miss_says_how_to_make_it);
    int status = g_test_run();
    tree_remove(root, NULL);
    return status;
}
