/* An experiment or sweep file with the files that it names, and patterns of files to leave out. */
#include "specs.h"

#include "pack/ignore.h"

#include <string.h>

static void try_experiment(const char *input, size_t size)
{
    static const char *const names[] = {"train.py",  "train.besom.yaml", "rules.yaml",
                                        "base.yaml", "base.json",        NULL};
    g_autofree char *text = fuzz_unpack(input, names);
    size_t length = strlen(text);
    fuzz_write("e.yaml", input, input[length] ? length : size); /* UTF-16 has NULs */
    specs_try(&(SpecSource){.path = "e.yaml"});
}

/* The first line is a path, and the rest are patterns. */
static void try_patterns(const char *input, size_t size)
{
    g_autofree char *path = g_strndup(input, strcspn(input, "\n"));
    g_auto(GStrv) parts = g_strsplit(path, "/", 0);
    g_autoptr(GPtrArray) patterns = ignore_new(), names = g_ptr_array_new();
    for (char **part = parts; *part; part++)
        if (**part)
            g_ptr_array_add(names, *part);
    if (names->len == 0)
        return;
    ignore_add(patterns, input + strlen(path), size % names->len);
    ignore_judge(patterns, names, size % 2);
}

void fuzz_experiments(const char *input, size_t size)
{
    static const Parser parsers[] = {{"ignore", try_patterns}, {0}};
    if (!fuzz_dispatch(parsers, input, size))
        try_experiment(input, size);
}
