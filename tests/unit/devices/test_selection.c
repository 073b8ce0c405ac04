#include "devices/devices.h"
#include "devices/selection.h"

static const Machine sample = {
    .n_gpus = 7,
    .gpus = {{.id = "0", .uuid = "GPU-aa00"},
             {.id = "1", .uuid = "GPU-aa11"},
             {.id = "2", .uuid = "GPU-bb22"},
             {.id = "3.0", .uuid = "MIG-cc30", .is_slice = true},
             {.id = "3.1", .uuid = "MIG-cc31", .is_slice = true},
             {.id = "4", .uuid = "GPU-dd44"},
             {.id = "5", .uuid = "GPU-ee55"}},
};

/* The names of what `text` selects, or the error's message. */
static void check(const char *visible, const char *text, const char *expected)
{
    Machine machine = sample;
    selection_hide(&machine, visible);
    GpuSet set;
    g_autoptr(GError) error = NULL;
    g_autofree char *names =
        machine_select_gpus(&machine, text, &set, &error) ? machine_name_gpus(&machine, set) : NULL;
    g_assert_cmpstr(names ? names : error->message, ==, expected);
    g_assert_true(names || error->code == ERROR_MISTAKE);
}

static void test_select(void)
{
    check(NULL, "all", "0-2,3.0,3.1,4-5");
    check(NULL, "5, 0-1", "0-1,5");
    check(NULL, "3", "3.0,3.1");
    check(NULL, "2-3", "2,3.0,3.1");
    check(NULL, "3.1,GPU-b,MIG-cc30", "2,3.0,3.1");
}

static void test_mistakes(void)
{
    const char *wrong[] = {"6", "4-6", "2-1", "-1", "", "3.2", "x", "0-99999999999999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_autofree char *message =
            g_strdup_printf("'%s' names no GPU; choose from 0-1, or say all", wrong[i]);
        check("0,1", wrong[i], message);
    }
    check("0", "GPU-aa", "'GPU-aa' names no GPU, or several; choose from 0, or say all");
    check("1", "0-2", "CUDA_VISIBLE_DEVICES hides GPU 0,2; choose from 1, or say all");
    check("", "9", "'9' names no GPU; no GPU is visible here");
}

static void test_inherited(void)
{
    check("4,1", "all", "1,4");
    check("GPU-bb,MIG-cc31", "all", "2,3.1");
    check("0,2,-1,1", "all", "0,2");
    check("0,9,1", "all", "0");
    check("GPU-aa,1", "all", "");
    const char *nothing[] = {"", "-1", "none", "NoDevFiles", "-1,0"};
    for (size_t i = 0; i < G_N_ELEMENTS(nothing); i++) {
        g_assert_true(selection_hides_all(nothing[i]));
        check(nothing[i], "all", "");
    }
    g_assert_false(selection_hides_all(NULL) || selection_hides_all("0") ||
                   selection_hides_all("MIG-c"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/selection/select", test_select);
    g_test_add_func("/selection/mistakes", test_mistakes);
    g_test_add_func("/selection/inherited", test_inherited);
    return g_test_run();
}
