#include "lessons/sheet.h"

#include "base/text.h"
#include "trial/record.h"

#include <math.h>
#include <string.h>

/* What adding up steps in binary may be off by, as a share of one. */
#define STEP_NOISE 1e-6

enum { TRIALS_MAX = 1000000, VALUES_MAX = 25600000 }; /* the second over all parameters */

static const char *const blanks[] = {"",     "-",    "nan",  "na",   "n/a",
                                     "#n/a", "<na>", "none", "null", NULL};
static const char *const truths[][5] = {{"false", "off", "no", "0"}, {"true", "on", "yes", "1"}};
static const char *const done_states[] = {
    "done", "complete", "completed", "finished", "terminated", "succeeded", "success", "ok", NULL};

/* A trial, as far as its rows have been read. */
typedef struct {
    char *key;           /* its name, then its values */
    const char *point;   /* the part of the key that its repeats share */
    double reached;      /* its highest count */
    bool is_called_done; /* by the row with that count */
    SheetResult *result;
} SheetTrial;

typedef struct {
    const Spec *spec;
    const Csv *csv;
    const Columns *columns;
    GPtrArray *trials; /* in the file's order */
    GHashTable *by_key;
    const char *marked; /* the first number with a point or a comma */
} Scan;

static void sheet_trial_free(void *data)
{
    SheetTrial *trial = data;
    g_free(trial->key);
    g_free(trial->result);
    g_free(trial);
}

static bool is_one_of(const char *cell, const char *const *words)
{
    while (*words && g_ascii_strcasecmp(cell, *words) != 0)
        words++;
    return *words;
}

static const char *cell_at(const Scan *scan, int column)
{
    const char *cell = column < 0 ? "" : scan->csv->cells->pdata[column];
    /* A quote goes before what a spreadsheet would take for a formula. */
    return cell + (cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1]));
}

/* Where the two meet, one of them most likely groups thousands. */
static bool check_mark(Scan *scan, int column, const char *cell, GError **error)
{
    const Csv *csv = scan->csv;
    const char *mark = strpbrk(cell, ".,");
    scan->marked = mark && !scan->marked ? cell : scan->marked;
    return !mark || strchr(scan->marked, *mark) ||
           fail_csv(csv, csv->line, error,
                    "column %d (%.60s): '%.60s' and the earlier '%.60s' differ in their decimal "
                    "mark; save the numbers with no separator for thousands",
                    column + 1, csv->titles[column], cell, scan->marked);
}

static bool read_number(Scan *scan, int column, double *number, GError **error)
{
    const Csv *csv = scan->csv;
    const char *cell = cell_at(scan, column);
    if (is_one_of(cell, blanks)) {
        *number = NAN;
        return true;
    }
    if (csv_number(csv, cell, number))
        return check_mark(scan, column, cell, error);
    return fail_csv(csv, csv->line, error,
                    "column %d (%.60s): '%.60s' is not a number; write it like 0.25 or 1e-3, or "
                    "delete the row",
                    column + 1, csv->titles[column], cell);
}

/* Other programs spell truths and nulls in their own ways. */
static const char *respell(const Param *param, const char *cell)
{
    bool is_blank = is_one_of(cell, blanks);
    const char *text = is_blank ? NULL : cell;
    for (guint i = 0; i < param->n_choices; i++) {
        const Choice *choice = &param->choices[i];
        if (g_str_equal(choice->text, cell))
            return cell;
        if (choice->type == CHOICE_BOOL ? is_one_of(cell, truths[choice->number != 0])
                                        : choice->type == CHOICE_NULL && is_blank)
            text = choice->text;
    }
    return text;
}

static bool read_value(Scan *scan, guint index, SheetValue *value, GError **error)
{
    const Param *param = &scan->spec->space.params[index];
    int column = scan->columns->params[index];
    *value = (SheetValue){column < 0 ? NULL : respell(param, cell_at(scan, column)), NAN};
    if (!value->text)
        return true;
    if (param_is_range(param) && !read_number(scan, column, &value->number, error))
        return false;
    if (!csv_number(scan->csv, value->text, &value->number) || !isfinite(value->number))
        value->number = NAN;
    if (param->step > 0 && !isnan(value->number)) {
        double nearest = param_value_at(param, param_index_of(param, value->number));
        if (fabs(nearest - value->number) < STEP_NOISE * param->step)
            value->number = nearest;
    }
    return true;
}

/* Where nothing names a row's trial, rows with the same values and a counter are one trial's. */
static SheetTrial *find_trial(Scan *scan, GError **error)
{
    const Columns *columns = scan->columns;
    guint n_params = scan->spec->space.n_params;
    g_autoptr(GString) key = g_string_new(cell_at(scan, columns->trial));
    if (columns->trial < 0 && columns->counter < 0)
        g_string_printf(key, "%u", scan->csv->line);
    size_t name_length = key->len;
    for (guint i = 0; i < n_params; i++)
        g_string_append(g_string_append_c(key, '\n'), cell_at(scan, columns->params[i]));
    SheetTrial *trial = g_hash_table_lookup(scan->by_key, key->str);
    if (trial)
        return trial;
    guint n_trials_max = MIN(TRIALS_MAX, VALUES_MAX / MAX(n_params, 1));
    if (scan->trials->len == n_trials_max) {
        csv_error(scan->csv, scan->csv->line, error,
                  "more than %u trials, which is the limit; keep fewer rows", n_trials_max);
        return NULL;
    }

    trial = g_new(SheetTrial, 1);
    *trial = (SheetTrial){.key = g_strdup(key->str), .reached = -INFINITY};
    trial->point = trial->key + name_length;
    trial->result = g_malloc(sizeof(SheetResult) + n_params * sizeof(SheetValue));
    trial->result->n_trials = 1;
    for (guint i = 0; i < OBJECTIVES_MAX; i++)
        trial->result->scores[i] = NAN;
    g_ptr_array_add(scan->trials, trial);
    g_hash_table_insert(scan->by_key, trial->key, trial);
    for (guint i = 0; i < n_params; i++)
        if (!read_value(scan, i, &trial->result->values[i], error))
            return NULL;
    return trial;
}

static bool is_called_done(const Scan *scan)
{
    const Columns *columns = scan->columns;
    return (columns->state < 0 || is_one_of(cell_at(scan, columns->state), done_states)) &&
           g_ascii_strcasecmp(cell_at(scan, columns->passing_state), "failed") != 0;
}

/* Only the rows with a trial's highest count give its last scores: a blank there is most likely the
 * NaN of a trial that diverged. */
static bool read_row(Scan *scan, GError **error)
{
    const Spec *spec = scan->spec;
    const Columns *columns = scan->columns;
    SheetTrial *trial = find_trial(scan, error);
    double count;
    if (!trial || !read_number(scan, columns->counter, &count, error))
        return false;
    if (!isfinite(count))
        count = columns->counter < 0 ? fmax(trial->reached, 0) + 1 : -INFINITY;
    for (guint i = 0; i < spec->n_objectives; i++) {
        double score, *kept = &trial->result->scores[i];
        if (!read_number(scan, columns->objectives[i], &score, error))
            return false;
        bool is_last = count > trial->reached || (count == trial->reached && !isnan(score));
        if (spec->score == SCORE_BEST
                ? isfinite(score) && score_beats(&spec->objectives[i], score, *kept)
                : is_last)
            *kept = score;
    }
    if (count >= trial->reached) {
        trial->reached = count;
        trial->is_called_done = is_called_done(scan);
    }
    return true;
}

/* A parameter such as `epochs` sets each trial's own end, but not one such as `warmup_epochs` or
 * `accumulation_steps`. Counts may start from 0. */
static bool has_reached_own_end(const Space *space, const SheetTrial *trial)
{
    static const char length[] = "(^|[./+])((n|nb|num|max|total|train|training|boost)[_-]?)*"
                                 "((epoch|step|iter|iteration|round)s|max_iter)$";
    for (guint i = 0; i < space->n_params; i++) {
        double left = trial->result->values[i].number - trial->reached;
        if ((left == 0 || left == 1) &&
            g_regex_match_simple(length, space->params[i].name, G_REGEX_CASELESS, 0))
            return true;
    }
    return false;
}

/* With no state to go by, a trial that got less far than another was stopped, or broke off. */
static bool counts(const Scan *scan, const SheetTrial *trial, double furthest)
{
    for (guint i = 0; i < scan->spec->n_objectives; i++)
        if (!isfinite(trial->result->scores[i]))
            return false;
    return trial->is_called_done && (scan->columns->state >= 0 || trial->reached == furthest ||
                                     has_reached_own_end(&scan->spec->space, trial));
}

static void collect_results(const Scan *scan, Sheet *sheet)
{
    const GPtrArray *trials = scan->trials;
    double furthest = -INFINITY;
    for (guint i = 0; i < trials->len; i++)
        furthest = fmax(furthest, ((const SheetTrial *)trials->pdata[i])->reached);
    g_autoptr(GHashTable) by_point = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < trials->len; i++) {
        SheetTrial *trial = trials->pdata[i];
        if (!counts(scan, trial, furthest)) {
            sheet->n_unfinished++;
            continue;
        }
        SheetResult *mean = g_hash_table_lookup(by_point, trial->point);
        if (!mean) {
            g_hash_table_insert(by_point, (char *)trial->point, trial->result);
            g_ptr_array_add(sheet->results, g_steal_pointer(&trial->result));
            continue;
        }
        mean->n_trials++;
        for (guint j = 0; j < scan->spec->n_objectives; j++)
            mean->scores[j] += (trial->result->scores[j] - mean->scores[j]) / mean->n_trials;
    }
}

static bool fail_resultless(const Scan *scan, GError **error)
{
    const Csv *csv = scan->csv;
    int state = scan->columns->state, objective = scan->columns->objectives[0];
    g_autofree char *states =
        state < 0 ? g_strdup("")
                  : g_strdup_printf(" and 'done', 'complete' or 'finished' in column %d (%.60s)",
                                    state + 1, csv->titles[state]);
    guint count = scan->trials->len;
    return fail_csv(csv, 0, error,
                    "of its %u trial%s, none ended with a number in column %d (%.60s)%s; leave "
                    "--from out",
                    count, text_plural(count), objective + 1, csv->titles[objective], states);
}

static bool read_rows(Sheet *sheet, const Spec *spec, GError **error)
{
    g_autoptr(GPtrArray) trials = g_ptr_array_new_with_free_func(sheet_trial_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    Scan scan = {spec, sheet->csv, &sheet->columns, trials, by_key, NULL};
    int objective = sheet->columns.objectives[0];
    GError *cause = NULL;
    while (!cause && csv_next(sheet->csv, &cause)) {
        /* Files that were joined repeat their titles. */
        if (!g_str_equal(cell_at(&scan, objective), sheet->csv->titles[objective]))
            read_row(&scan, &cause);
    }
    if (cause) {
        g_propagate_error(error, cause);
        return false;
    }
    collect_results(&scan, sheet);
    return sheet->results->len > 0 || fail_resultless(&scan, error);
}

Sheet *sheet_read(const char *path, const Spec *spec, GError **error)
{
    g_autoptr(Sheet) sheet = g_new0(Sheet, 1);
    sheet->results = g_ptr_array_new_with_free_func(g_free);
    sheet->csv = csv_open(path, error);
    bool is_read = sheet->csv && columns_find(&sheet->columns, sheet->csv, spec, error) &&
                   read_rows(sheet, spec, error);
    return is_read ? g_steal_pointer(&sheet) : NULL;
}

void sheet_free(Sheet *sheet)
{
    if (!sheet)
        return;
    g_ptr_array_unref(sheet->results);
    g_free(sheet->columns.params);
    csv_free(sheet->csv);
    g_free(sheet);
}
