#include "harness.h"

#include "base/tree.h"
#include "sandbox.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const Parser targets[] = {
    {"ranges", fuzz_ranges},
    {"expressions", fuzz_expressions},
    {"experiments", fuzz_experiments},
    {"metrics", fuzz_metrics},
    {"events", fuzz_events},
    {"clusters", fuzz_clusters},
    {"requests", fuzz_requests},
    {"replies", fuzz_replies},
    {"host", fuzz_host},
};

static Target *chosen;
static GPtrArray *seeds;
static char *folder;

static void remove_folder(void)
{
    tree_remove(folder, NULL);
}

/* A line of "%%" parts two seeds, and \xNN stands for a byte. */
static void read_seeds(const char *target)
{
    g_autofree char *path = g_strdup_printf("%s/%s.txt", SEEDS_FOLDER, target), *text = NULL;
    require(g_file_get_contents(path, &text, NULL, NULL), "%s", path);
    g_auto(GStrv) parts = g_strsplit(g_strchomp(text), "\n%%\n", 0);
    seeds = g_ptr_array_new();
    for (char **part = parts; *part; part++) {
        GString *seed = g_string_new(NULL);
        for (const char *at = *part; *at; at++) {
            bool is_byte = g_str_has_prefix(at, "\\x");
            g_string_append_c(seed, is_byte ? g_ascii_xdigit_value(at[2]) << 4 |
                                                  g_ascii_xdigit_value(at[3])
                                            : *at);
            at += is_byte ? 3 : 0;
        }
        g_ptr_array_add(seeds, g_string_free_to_bytes(seed));
    }
}

const GPtrArray *harness_start(const char *target)
{
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
        if (g_strcmp0(targets[i].name, target) == 0)
            chosen = targets[i].run;
    require(chosen, "there is no target '%s'", target);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    read_seeds(target);
    folder = g_dir_make_tmp("besom-fuzz-XXXXXX", NULL);
    require(folder && chdir(folder) == 0, "no temporary folder");
    (void)atexit(remove_folder);
    clearenv();
    g_setenv("HOME", folder, TRUE);
    return seeds;
}

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size)
{
    g_autofree char *input = g_malloc0(size + 1);
    if (size > 0)
        memcpy(input, bytes, size);
    sandbox_reset_date();
    g_random_set_seed(1);
    sandbox_shut(true);
    chosen(input, size);
    sandbox_shut(false);
    return 0;
}
