/* The search space: the parameters and the values that each may take.
 *
 * A point is an array with one double for each parameter, constants included: the value itself
 * for a range, else an index into `choices`; NAN for one that is inactive. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { PARAM_FLOAT, PARAM_INT, PARAM_CHOICE, PARAM_SWITCH, PARAM_CONSTANT } ParamKind;
/* How a parameter reaches the command; the forms are in arguments.c. */
typedef enum {
    PASS_FLAGS,
    PASS_EQUALS,
    PASS_WORDS,
    PASS_PAIRS,
    PASS_PAIRS_ADD,
    PASS_PAIRS_FORCE,
    PASS_SWITCHES,
    PASS_HYDRA,
    PASS_HYDRA_ADD,
    PASS_HYDRA_FORCE,
    PASS_SYNE_TUNE,
    PASS_SAGEMAKER,
    PASS_CONFIG,
    PASS_NONE
} PassStyle;
typedef enum { CHOICE_TEXT, CHOICE_NUMBER, CHOICE_BOOL, CHOICE_NULL } ChoiceType;

typedef struct {
    char *text;      /* as it was typed */
    ChoiceType type; /* what it is in JSON */
    double number;   /* CHOICE_NUMBER: its value; CHOICE_BOOL: 0 or 1 */
    bool is_json;    /* a list or a map, whose text is JSON; its type is CHOICE_TEXT */
    double weight;   /* its share of random draws; 0 when all are equally likely */
} Choice;

typedef enum {
    DENSITY_NONE,
    DENSITY_UNIFORM, /* this and the next only for a range that is rounded */
    DENSITY_LOG_UNIFORM,
    DENSITY_NORMAL,
    DENSITY_LOG_NORMAL,
    DENSITY_BETA
} DensityKind;

typedef struct {
    DensityKind kind;
    double a, b;  /* the ends, the mean and deviation, or a beta's; in logs where the kind is */
    double reach; /* a normal is cut off so many deviations from its mean */
} Density;

typedef struct {
    char *name;
    ParamKind kind;
    PassStyle pass;
    bool placed;          /* the command has its placeholder, so it is not appended */
    bool conditional;     /* it has a `when` */
    bool ruling;          /* a `when`, a constraint or a resource rule depends on it */
    bool fixed;           /* pbt hands it on to a clone unchanged */
    double default_value; /* as in a point; NAN when there is none */

    /* Ranges. Both ends are included. A log range has no step but an integer's 1. */
    double low, high;
    double step; /* 0 for a float that has none, and at least 1 for an integer */
    bool log;
    Density density; /* with one, `log` is false, and a draw is rounded to the nearest step */

    /* The rest. A switch has off, then on; a constant has one. */
    Choice *choices;
    guint n_choices;
    bool ordered; /* all are numbers, and `choices` is sorted by them */
} Param;

typedef struct {
    Param *params;
    guint n_params;
    char **groups; /* the starts of dotted names that are maps; NULL: in JSON, all are */
} Space;

/* Whether it is a float or an integer, and so has no `choices`. */
bool param_is_range(const Param *param);
/* How many values the parameter has; INFINITY for a float with no step. */
double param_count(const Param *param);
/* Whether it has more than one. */
bool param_varies(const Param *param);
/* Whether it is a range, or choices that are all numbers. */
bool param_is_ordered(const Param *param);
/* The value at `index`, counted from 0, of a parameter whose count is finite. */
double param_value_at(const Param *param, double index);
/* Whether a range holds `value`. */
bool param_has(const Param *param, double value);
/* The inverse of param_value_at. */
double param_index_of(const Param *param, double value);

/* The legal value that `unit`, from 0 to 1, stands for. Each discrete value owns an equal share of
 * the interval (in logs, where declared). Floats are rounded to decimal digits that resolve about
 * a ten-millionth of the range, which keeps command lines readable. */
double param_from_unit(const Param *param, double unit);
/* The same for a random draw, which also goes by the weights of choices. */
double param_draw(const Param *param, double unit);
/* Where `value` lies from 0 to 1; for a discrete value, the middle of its share. */
double param_to_unit(const Param *param, double value);
/* From one value to another, in widths of the range on its own scale. They may lie outside it. */
double param_gap(const Param *param, double from, double to);
/* The value that lies `move` further from 0 to 1, which may be negative. A discrete one goes at
 * least to its neighbour, if it has one on that side. */
double param_moved(const Param *param, double value, double move);

/* Where the key ends that starts `from` bytes into a parameter's name: at a dot, or at its end. */
size_t space_key_end(const Space *space, const char *name, size_t from);

/* Inactive values, which are NAN, count as equal. */
bool space_same_point(const Space *space, const double *a, const double *b);
/* How many points there are; INFINITY when there is no end to them. With a `when` or a constraint
 * it is an upper bound. */
double space_size(const Space *space);
/* False if no parameter has a default. Else the defaults, with the middle for those without.
 * The point is not settled: see conditions.h. */
bool space_default_point(const Space *space, double *point);
