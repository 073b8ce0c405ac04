#include "cli/show/csv.h"

#include "base/number.h"
#include "base/text.h"
#include "spec/render.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Trials that each invent their own names must not make the table grow as a square. */
enum { METRIC_COLUMNS_MAX = 1000 };

typedef struct {
    const Space *space;
    guint n_objectives;
    json_t *metric_names; /* an object, for its ordered keys */
    bool has_left_out, is_on_terminal;
} Sheet;

/* A file keeps control characters, since they are part of a value. */
static void put_text(const Sheet *sheet, const char *text)
{
    g_autofree char *valid =
        sheet->is_on_terminal ? text_printable(text) : g_utf8_make_valid(text, -1);
    bool is_formula =
        *valid && (strchr("\t\r\n", *valid) || strspn(valid + strspn(valid, " "), "=+-@") > 0);
    /* A semicolon splits cells in many locales, and what follows it could be a formula. */
    bool needs_quotes = strpbrk(valid, ",;\"\t\r\n");
    printf(",%s%s", needs_quotes ? "\"" : "", is_formula ? "'" : "");
    for (const char *at = valid; *at; at++) {
        if (*at == '"')
            putchar('"');
        putchar(*at);
    }
    fputs(needs_quotes ? "\"" : "", stdout);
}

/* For what needs no quotes, and can be no formula. */
static void put_plain(const char *text)
{
    putchar(',');
    fputs(text, stdout);
}

static void put_number(double value)
{
    NumberText number = number_exact(value);
    put_plain(isnan(value) ? "" : number.text);
}

static void put_time(double unix_s)
{
    struct tm time;
    char text[32] = "";
    if (isfinite(unix_s) && gmtime_r(&(time_t){(time_t)unix_s}, &time))
        strftime(text, sizeof text, "%FT%TZ", &time);
    put_plain(text);
}

static void put_param(const Sheet *sheet, const Param *param, double value)
{
    g_autofree char *text = render_value(param, value);
    if (isnan(value) || param_is_range(param) || param->choices[(guint)value].type == CHOICE_NUMBER)
        put_plain(text);
    else
        put_text(sheet, text);
}

static json_t *parse_metrics(const TrialRecord *record)
{
    return record->metrics ? json_loads(record->metrics, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}

static void gather_names_cb(const TrialRecord *record, const char *params G_GNUC_UNUSED, void *data)
{
    Sheet *sheet = data;
    json_auto_t *metrics = parse_metrics(record);
    for (void *at = json_object_iter(metrics); at; at = json_object_iter_next(metrics, at)) {
        const char *name = json_object_iter_key(at);
        if (json_object_size(sheet->metric_names) < METRIC_COLUMNS_MAX)
            json_object_set_new(sheet->metric_names, name, json_null());
        sheet->has_left_out |= !json_object_get(sheet->metric_names, name);
    }
}

static void put_title(const Sheet *sheet, const char *group, const char *name)
{
    g_autofree char *title = g_strconcat(group, ".", name, NULL);
    put_text(sheet, title);
}

static void put_row_cb(const TrialRecord *record, const char *params G_GNUC_UNUSED, void *data)
{
    const Sheet *sheet = data;
    printf("%u,%s", record->id, trial_state_name(record->state));
    for (guint i = 0; i < sheet->n_objectives; i++)
        put_number(record->scores[i]);
    for (guint i = 0; i < sheet->space->n_params; i++)
        put_param(sheet, &sheet->space->params[i], record->point[i]);
    json_auto_t *metrics = parse_metrics(record);
    json_t *names = sheet->metric_names;
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
        const json_t *value = json_object_get(metrics, json_object_iter_key(at));
        put_number(json_is_number(value) ? json_number_value(value) : NAN);
    }
    printf(",%" G_GUINT64_FORMAT ",%u", record->reports, record->attempts);
    put_time(record->started);
    put_time(record->ended);
    put_number(round((record->ended - record->started) * 1000) / 1000);
    put_text(sheet, record->error ? record->error : "");
    putchar('\n');
}

bool csv_print_trials(const Experiment *experiment, TrialQuery query, GError **error)
{
    json_auto_t *names = json_object();
    Sheet sheet = {.space = &experiment->spec->space,
                   .n_objectives = experiment->spec->n_objectives,
                   .metric_names = names,
                   .is_on_terminal = isatty(STDOUT_FILENO)};
    if (!experiment_each_trial(experiment, query, gather_names_cb, &sheet, error))
        return false;
    if (sheet.has_left_out)
        fprintf(stderr, "besom: only the first %d metrics have columns; --json has them all\n",
                METRIC_COLUMNS_MAX);

    fputs("id,state,value", stdout);
    for (guint i = 1; i < sheet.n_objectives; i++)
        put_title(&sheet, "values", experiment->spec->objectives[i].name);
    for (guint i = 0; i < sheet.space->n_params; i++)
        put_title(&sheet, "params", sheet.space->params[i].name);
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        put_title(&sheet, "metrics", json_object_iter_key(at));
    puts(",reports,attempts,started,ended,seconds,error");
    return experiment_each_trial(experiment, query, put_row_cb, &sheet, error);
}
