#include "search/gp/gain.h"

#include "base/normal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* So many deviations out, the first term of a tail's series takes over. */
#define TAIL_START 25.0
/* So many deviations out, an outcome is taken as sure. */
#define SURE 7.0

static double log_normal_density(double z)
{
    return -(z * z + log(2 * G_PI)) / 2;
}

double gain_over_best(Belief belief, double best)
{
    double z = (best - belief.mean) / belief.deviation;
    if (z < -TAIL_START)
        return log(belief.deviation / (z * z)) + log_normal_density(z);
    return log(belief.deviation * (exp(log_normal_density(z)) + z * normal_below(z)));
}

double gain_chance_below(Belief belief, double limit)
{
    double z = (limit - belief.mean) / belief.deviation;
    return z < -TAIL_START ? log_normal_density(z) - log(-z) : log(normal_below(z));
}

static int compare_pairs(const void *a, const void *b)
{
    const double *left = a, *right = b;
    guint i = left[0] == right[0];
    return (left[i] > right[i]) - (left[i] < right[i]);
}

void front_settle(Front *front, const double corner[2])
{
    double(*pairs)[2] = front->pairs, ceiling = corner[1];
    qsort(pairs, front->count, sizeof *pairs, compare_pairs);
    guint kept = 0;
    for (guint i = 0; i < front->count && pairs[i][0] < corner[0]; i++) {
        if (pairs[i][1] >= ceiling)
            continue;
        pairs[kept][0] = pairs[i][0];
        pairs[kept++][1] = ceiling = pairs[i][1];
    }
    front->count = kept;
    pairs[kept][0] = corner[0];
    pairs[kept][1] = corner[1];
}

/* The mean of max(0, exp(limit) - exp(value)). */
static double shortfall(Belief belief, double limit)
{
    double deviation = belief.deviation, z = (limit - belief.mean) / deviation;
    if (z < -SURE)
        return 0;
    double mean = exp(belief.mean + deviation * deviation / 2);
    if (z - deviation > SURE)
        return exp(limit) - mean;
    return exp(limit) * normal_below(z) - mean * normal_below(z - deviation);
}

double gain_over_front(const Belief beliefs[2], const Front *front)
{
    /* The area that is not yet beaten is a row of strips, each lower than the last. */
    double area = 0, before = 0, ceiling = front->pairs[front->count][1];
    for (guint i = 0; i <= front->count; i++) {
        double reach = shortfall(beliefs[0], front->pairs[i][0]);
        if (reach > before)
            area += (reach - before) * shortfall(beliefs[1], ceiling);
        before = reach;
        ceiling = front->pairs[i][1];
    }
    return log(fmax(area, DBL_MIN));
}
