#include "spec/range.h"

#include "spec/value.h"

#include <math.h>
#include <string.h>

/* These keep space.c's arithmetic exact, and far from overflow. */
#define INTEGER_MAX 1e15
#define FLOAT_MAX 1e100
#define FLOAT_MIN 1e-100
#define STEP_SHARE_MIN 1e-9

bool range_is_meant(const char *text)
{
    static const char meant[] = "^(?:[^/.:(\\[ ]*+[:(\\[ ] *+|log)?" /* any would-be prefix */
                                "[-+]?\\.?\\d[^/]*?(?:\\.\\.|…)"     /* a number, then dots */
                                "|^\\.\\. *[-+]?\\d"                 /* no lower end */
                                "|^log: *[-+]?\\.?\\d";              /* no dots */
    static GRegex *regex;
    if (!strstr(text, "..") && !strstr(text, "…") && !strchr(text, ':'))
        return false;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(meant, G_REGEX_CASELESS, 0, NULL));
    return g_regex_match(regex, text, 0, NULL);
}

/* Reads the number that is `length` bytes of `text`, and makes the range a float if it is one. */
static bool parse_part(Param *param, const char *text, size_t length, double *number)
{
    g_autofree char *part = g_strstrip(g_strndup(text, length));
    if (value_looks_float(part))
        param->kind = PARAM_FLOAT;
    return value_parse_number(part, number);
}

/* Leaves the step NAN when there is none. */
static bool parse_range(Param *param, const char *text)
{
    param->kind = PARAM_INT;
    param->step = NAN;
    param->log = g_ascii_strncasecmp(text, "log:", strlen("log:")) == 0;
    const char *low = param->log ? text + strlen("log:") : text;
    const char *dots = strstr(low, "..");
    if (!dots || dots[2] == '.')
        return false;
    const char *high = dots + 2;
    const char *colon = strchrnul(high, ':');
    return parse_part(param, low, dots - low, &param->low) &&
           parse_part(param, high, colon - high, &param->high) &&
           (!*colon || parse_part(param, colon + 1, strlen(colon + 1), &param->step));
}

static bool is_within_limits(const Param *param, double end)
{
    if (param->kind == PARAM_INT)
        return fabs(end) <= INTEGER_MAX;
    return end == 0 || (fabs(end) >= FLOAT_MIN && fabs(end) <= FLOAT_MAX);
}

/* What is wrong with a range that is well spelt, or NULL. */
static const char *find_fault(const Param *param)
{
    bool has_step = !isnan(param->step);
    double width = param->high - param->low;
    double finest = STEP_SHARE_MIN * MAX(fabs(param->low), fabs(param->high));
    if (width < 0)
        return "runs backwards; put the lower end first";
    if (width == 0)
        return "has equal ends; write one number for a constant";
    if (param->log && param->low <= 0)
        return "starts at or below 0, where a log scale cannot; start above 0, or leave out 'log:'";
    if (param->kind == PARAM_INT && !has_step && param->low == 0 && param->high == 1)
        return "could mean two things; write 0.0..1.0 for floats, or 0,1 for the two integers";
    if (!is_within_limits(param, param->low) || !is_within_limits(param, param->high))
        return "is past the limits: integers reach 1e15, and floats are from 1e-100 to 1e100 in "
               "size";
    if (has_step && param->log)
        return "has both a log scale and a step; leave one out, or list the values: 16,32,64";
    if (param->step <= 0)
        return "has a step that is not above 0; give a positive one";
    if ((param->kind == PARAM_FLOAT || param->log) && (width < finest || param->step < finest))
        return "is finer than a billionth of its ends, which is the limit; widen it or its step";
    if (has_step && param_count(param) < 2)
        return "has a step that is wider than the range; give a smaller one";
    return NULL;
}

bool range_read(Param *param, const Node *node, GError **error)
{
    if (!parse_range(param, node->text)) {
        bool prefixed = !param->log && g_ascii_isalpha(node->text[0]);
        return fail_at(error, node,
                       "'%.60s' is not a range%s; write it like 1..8, 0.1..0.5, 0..100:5 or "
                       "log:1e-5..1e-1, or in a file as {value: ...} to pass it as it is",
                       node->text, prefixed ? " (the only prefix is 'log:')" : "");
    }
    const char *fault = find_fault(param);
    if (fault)
        return fail_at(error, node, "the range '%.60s' of '%s' %s", node->text, param->name, fault);
    if (isnan(param->step))
        param->step = param->kind == PARAM_INT ? 1 : 0;
    return true;
}
