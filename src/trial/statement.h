/* How the account stands on a back end that bills, and what a cost budget makes of that. */
#pragma once

#include "spec/spec.h"

#include <math.h>

/* In an experiment's folder: the last `spent`, as text. Whichever process ends the last job leaves
 * it right, with or without a tuner. */
#define STATEMENT_COST_NAME "cost"

typedef struct {
    guint n_jobs;  /* attempts that the engine has taken, and that have not ended */
    double spent;  /* US dollars, under all tuners; NAN without prices */
    double rate;   /* the most that a second now adds */
    bool is_broke; /* nothing runs, and the budget has no room for the next job */
} Statement;

/* Stopping takes besom time too: an account may stop about one job a second, and a pool can be
 * released only once its job is seen to have ended. */
static inline double statement_reserve_s(const Statement *statement, const Spec *spec)
{
    enum { NOTICE_S = 15 };
    double allowance_s = spec->backend.stop_allowance_s;
    return allowance_s + fmin(NOTICE_S + statement->n_jobs, allowance_s / 4);
}

/* For how long all may go on before it must be told to stop. */
static inline double statement_lasts_s(const Statement *statement, const Spec *spec)
{
    if (!spec->budget.cost || statement->rate == 0 || isnan(statement->spent))
        return INFINITY;
    return (spec->budget.cost - statement->spent) / statement->rate -
           statement_reserve_s(statement, spec);
}

/* The highest `rate` at which anything more is started: a job is worth that if it could run for as
 * long as it may take to stop. */
static inline double statement_rate_max(const Statement *statement, const Spec *spec)
{
    double least_s = statement_reserve_s(statement, spec) + spec->backend.stop_allowance_s;
    return spec->budget.cost ? (spec->budget.cost - statement->spent) / least_s : INFINITY;
}

/* NAN where the experiment in that folder has none. */
static inline double statement_read_cost(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, STATEMENT_COST_NAME, NULL), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtod(text, NULL) : NAN;
}
