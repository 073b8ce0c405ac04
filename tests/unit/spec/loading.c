#include "loading.h"

static Spec *load(const char *path, const char *text, const char *flags, GError **error)
{
    g_auto(GStrv) words = NULL;
    g_assert_true(!flags || g_shell_parse_argv(flags, NULL, &words, NULL));
    g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(SpecSetting));
    char **word = words;
    for (; word && *word && !g_str_equal(*word, "--"); word += 2) {
        SpecSetting setting = {word[0] + 2, word[1]};
        g_array_append_val(settings, setting);
    }
    SpecSource source = {path, text, (SpecSetting *)settings->data, settings->len,
                         word && *word ? (const char *const *)word + 1 : NULL};
    return spec_load(&source, error);
}

Spec *try_load(const char *text, const char *flags, GError **error)
{
    return load(text ? "e.yaml" : NULL, text, flags, error);
}

Spec *try_load_file(const char *path, const char *flags, GError **error)
{
    return load(path, NULL, flags, error);
}

Spec *must_load(const char *text, const char *flags)
{
    g_autoptr(GError) error = NULL;
    Spec *spec = try_load(text, flags, &error);
    if (error)
        g_error("%s, in:\n%s\n%s", error->message, text ? text : "", flags ? flags : "");
    return spec;
}

Spec *load_param(const char *range)
{
    g_autofree char *text = g_strconcat(BASE "parameters:\n  x: ", range, NULL);
    return must_load(text, "--trials 1");
}

void assert_mistake(const GError *error, const char *expected)
{
    if (!error || error->code != ERROR_MISTAKE || !g_pattern_match_simple(expected, error->message))
        g_error("expected the mistake \"%s\", but got: %s", expected,
                error ? error->message : "no error");
}

void assert_refused(const char *text, const char *flags, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = try_load(text, flags, &error);
    assert_mistake(error, expected);
    g_assert_null(spec);
}
