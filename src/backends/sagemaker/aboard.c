#include "backends/sagemaker/aboard.h"

#include "base/number.h"

#include <math.h>

#define SUPPLIES_VARIABLE "BESOM_TUNER_SUPPLIES"
#define SAVED_NAME "saved"
#define OTHER_COST_NAME "other-cost"

void aboard_declare(const char *supplies_uri)
{
    g_setenv(SUPPLIES_VARIABLE, supplies_uri ? supplies_uri : "", TRUE);
}

bool aboard_is(void)
{
    return g_getenv(SUPPLIES_VARIABLE);
}

const char *aboard_supplies_uri(void)
{
    const char *uri = g_getenv(SUPPLIES_VARIABLE);
    return uri && *uri ? uri : NULL;
}

/* Empty when there is no such file. */
static char *read_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static void write_number(const char *folder, const char *name, double number)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_file_set_contents(path, number_exact(number).text, -1, NULL);
}

void aboard_note_saved(const char *folder, double steady_s)
{
    write_number(folder, SAVED_NAME, steady_s);
}

bool aboard_is_saved(const char *folder, double steady_s)
{
    g_autofree char *text = aboard_is() ? read_file(folder, SAVED_NAME) : NULL;
    return !text || g_ascii_strtod(text, NULL) >= steady_s;
}

Fare fare_read(const char *folder)
{
    g_autofree char *text = read_file(folder, FARE_NAME);
    char *rest = text;
    Fare fare;
    fare.earlier = g_ascii_strtod(rest, &rest);
    fare.rate = g_ascii_strtod(rest, &rest);
    fare.since_unix_s = g_ascii_strtod(rest, NULL);
    return fare;
}

bool fare_write(const char *folder, Fare fare, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FARE_NAME, NULL);
    g_autofree char *text =
        g_strdup_printf("%s %s %s\n", number_exact(fare.earlier).text, number_exact(fare.rate).text,
                        number_exact(fare.since_unix_s).text);
    return g_file_set_contents(path, text, -1, error);
}

void aboard_note_cost(const char *folder, double dollars)
{
    write_number(folder, OTHER_COST_NAME, dollars);
}

double aboard_cost(const char *folder)
{
    g_autofree char *text = read_file(folder, OTHER_COST_NAME);
    return *text ? g_ascii_strtod(text, NULL) : NAN;
}
