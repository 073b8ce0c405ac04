#include "spec/value.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

enum { NAME_BYTES_MAX = 128, DURATION_DAYS_MAX = 3650 };

void value_error_expected(GError **error, const Node *node, const char *what)
{
    g_autofree char *text = node->text ? g_strdup_printf("'%.60s'", node->text) : NULL;
    const char *got = node->kind == NODE_LIST  ? "a list"
                      : node->kind == NODE_MAP ? "a map"
                      : text && *node->text    ? text
                                               : "nothing";
    if (node->key && node->place.line)
        place_error(error, node->place, "expected %s for '%.60s', but got %s", what,
                    node->key->text, got);
    else
        place_error(error, node->place, "expected %s, but got %s", what, got);
}

bool value_is(const Node *node, const char *word)
{
    return node->text && g_ascii_strcasecmp(node->text, word) == 0;
}

bool value_parse_number(const char *text, double *number)
{
    if (!*text || text[strspn(text, G_CSET_DIGITS "+-.eE")])
        return false;
    char *end;
    *number = g_ascii_strtod(text, &end) + 0.0; /* never -0 */
    return !*end && isfinite(*number);
}

bool value_looks_float(const char *text)
{
    return strpbrk(text, ".eE") != NULL;
}

bool value_number(const Node *node, double *number, GError **error)
{
    return (node->text && value_parse_number(node->text, number)) ||
           fail_expected(error, node, "a number such as 2 or 0.5");
}

bool value_whole(const Node *node, guint64 least, guint64 most, guint64 *whole, GError **error)
{
    if (node->text && g_ascii_string_to_unsigned(node->text, 10, least, most, whole, NULL))
        return true;
    g_autofree char *what = g_strdup_printf(
        "a whole number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT, least, most);
    return fail_expected(error, node, what);
}

bool value_count(const Node *node, guint least, guint most, guint *count, GError **error)
{
    guint64 whole = 0;
    bool is_read = value_whole(node, least, most, &whole, error);
    *count = whole;
    return is_read;
}

bool value_bool(const Node *node, bool *truth, GError **error)
{
    *truth = value_is(node, "true") || value_is(node, "yes") || value_is(node, "on");
    return *truth || value_is(node, "false") || value_is(node, "no") || value_is(node, "off") ||
           fail_expected(error, node, "true or false");
}

/* NAN unless `text` is amounts with units, the largest first. */
static double parse_units(const char *text)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"d", 86400e3}, {"h", 3600e3}, {"m", 60e3}, {"s", 1e3}, {"ms", 1}};
    double ms = 0;
    const char *at = text;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        g_autofree char *digits = g_strndup(at, strspn(at, G_CSET_DIGITS "."));
        const char *unit = at + strlen(digits);
        unit += strspn(unit, " ");
        size_t length = strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z);
        double amount;
        if (length == strlen(units[i].name) && !g_ascii_strncasecmp(unit, units[i].name, length) &&
            value_parse_number(digits, &amount)) {
            ms += amount * units[i].ms;
            at = unit + length + strspn(unit + length, " ");
        }
    }
    return at > text && !*at ? ms / 1e3 : NAN;
}

bool value_duration(const Node *node, double *seconds, GError **error)
{
    if (!node->text || !value_parse_number(node->text, seconds))
        *seconds = node->text ? parse_units(node->text) : NAN;
    if (!(*seconds >= 0))
        return fail_expected(error, node, "a time such as 90s, 30m, 2h, 1h30m or 1d");
    return *seconds <= DURATION_DAYS_MAX * 86400.0 ||
           fail_at(error, node, "'%.60s' is longer than %dd, which is the limit", node->text,
                   DURATION_DAYS_MAX);
}

bool value_time_limit(const Node *node, double *seconds, GError **error)
{
    return value_duration(node, seconds, error) &&
           (*seconds > 0 || fail_at(error, node, "a time limit of 0; leave it out to have none"));
}

bool value_name(const Node *node, GError **error)
{
    const char *text = node->text;
    if (!text || !*text)
        return fail_expected(error, node, "a name");
    if (strlen(text) > NAME_BYTES_MAX)
        return fail_at(error, node, "'%.30s...' is longer than %d bytes, the limit for a name",
                       text, NAME_BYTES_MAX);
    g_autofree char *printable = text_printable(text);
    if (!g_str_equal(printable, text) || text[0] == ' ' || g_str_has_suffix(text, " "))
        return fail_at(error, node,
                       "the name '%s' has a control character, or a space at an end; remove it",
                       text);
    return true;
}

static void error_unknown(GError **error, const Node *node, const char *noun,
                          const char *const *known)
{
    g_autofree char *advice = text_advice(node->text, known);
    place_error(error, node->place, "unknown %s '%.60s'%s", noun, node->text, advice);
}

int value_keyword(const Node *node, const char *const *known, GError **error)
{
    for (int i = 0; known[i]; i++)
        if (value_is(node, known[i]))
            return i;
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    g_autofree char *what = g_strconcat(known[1] ? "one of " : "", all, NULL);
    if (node->text && *node->text)
        error_unknown(error, node, "value", known);
    else
        value_error_expected(error, node, what);
    return -1;
}

void value_error_unknown_key(GError **error, const Node *key, const char *const *known)
{
    error_unknown(error, key, "key", known);
}
