#include "cli/steering.h"

#include "base/text.h"
#include "outpost/outpost.h"
#include "store/home.h"

#include <stdio.h>
#include <string.h>

enum { POLL_US = 50000 };

static GPtrArray *list_running(void)
{
    GPtrArray *folders = home_list();
    for (guint i = folders->len; i-- > 0;) {
        outpost_refresh(folders->pdata[i]);
        if (!claim_driver(folders->pdata[i]).is_alive)
            g_ptr_array_remove_index(folders, i);
    }
    return folders;
}

bool tuner_any_runs(void)
{
    g_autoptr(GPtrArray) folders = list_running();
    return folders->len > 0;
}

static char *find_only_running(GError **error)
{
    g_autoptr(GPtrArray) folders = list_running();
    g_autoptr(GString) names = g_string_new(NULL);
    guint count = folders->len;
    for (guint i = 0; i < count; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", strrchr(folders->pdata[i], '/') + 1);
    g_autofree char *home = home_path();
    if (count == 0)
        error_set(error, ERROR_MISTAKE, "no experiment in %s is running", home);
    else if (count > 1)
        error_set(error, ERROR_MISTAKE, "several experiments are running; name one of %s",
                  names->str);
    return count == 1 ? g_strdup(folders->pdata[0]) : NULL;
}

Tuner *tuner_find(const char *name, GError **error)
{
    g_autoptr(Tuner) tuner = g_new0(Tuner, 1);
    tuner->folder = name ? home_find(name, error) : find_only_running(error);
    if (!tuner->folder)
        return NULL;
    if (name)
        outpost_refresh(tuner->folder);
    tuner->name = strrchr(tuner->folder, '/') + 1;
    tuner->driver = claim_driver(tuner->folder);
    if (tuner->driver.is_alive)
        return g_steal_pointer(&tuner);
    g_autofree char *resume = text_besom_line("resume", tuner->name);
    error_set(error, ERROR_MISTAKE, "%s is not running; `%s` goes on with it", tuner->name, resume);
    return NULL;
}

void tuner_free(Tuner *tuner)
{
    if (!tuner)
        return;
    g_free(tuner->folder);
    g_free(tuner);
}

json_t *request_about(const char *verb, guint trial)
{
    return json_pack("{ss so*}", "do", verb, "trial", trial ? json_integer(trial) : NULL);
}

json_t *call_read_pairs(const Call *call, const char *example, PairReader *read, const char **name,
                        GError **error)
{
    const char *first = call_argument(call, 0);
    *name = first && !strchr(first, '=') && call->arguments->len > 1 ? first : NULL;
    json_auto_t *pairs = json_object();
    for (guint i = *name ? 1 : 0; i < MAX(call->arguments->len, 1); i++) {
        const char *word = first ? call_argument(call, i) : "", *equals = strchr(word, '=');
        if (!equals || !g_utf8_validate(word, -1, NULL)) {
            error_set(error, ERROR_MISTAKE, "expected KEY=VALUE, such as %s, but got '%s'", example,
                      word);
            return NULL;
        }
        g_autofree char *key = g_strndup(word, equals - word);
        if (!read(pairs, key, equals + 1, error))
            return NULL;
    }
    return json_incref(pairs);
}

json_t *tuner_ask(const Tuner *tuner, json_t *request, GError **error)
{
    json_t *reply = outpost_ask(tuner->folder, &tuner->driver, request, error);
    if (!reply)
        g_prefix_error(error, "%s: ", tuner->name);
    return reply;
}

bool tuner_is_still_running(const Tuner *tuner)
{
    g_usleep(POLL_US);
    outpost_refresh(tuner->folder);
    Driver driver = claim_driver(tuner->folder);
    return driver.is_alive && g_str_equal(driver.token, tuner->driver.token) &&
           g_str_equal(driver.host, tuner->driver.host);
}

void json_print_lines(const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_dumpf(json_array_get(array, i), stdout, 0);
        putchar('\n');
    }
}
