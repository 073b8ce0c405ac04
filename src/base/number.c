#include "base/number.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static G_GNUC_PRINTF(1, 2) NumberText printed(const char *format, ...)
{
    NumberText result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

static bool is_whole(double value)
{
    return fabs(value) <= 0x1p53 && value == (double)(long long)value;
}

NumberText number_exact(double value)
{
    if (is_whole(value))
        return printed("%lld", (long long)value);
    if (isnan(value))
        return printed("nan");
    for (int digits = 15;; digits++) {
        NumberText result = printed("%.*g", digits, value);
        if (digits == 17 || strtod(result.text, NULL) == value)
            return result;
    }
}

NumberText number_brief(double value)
{
    return is_whole(value) || isnan(value) ? number_exact(value) : printed("%.5g", value);
}

NumberText number_duration(double seconds)
{
    if (seconds < 0.9995)
        return printed("%.0fms", MAX(seconds, 0) * 1000);
    if (seconds < 9.95)
        return printed("%gs", round(seconds * 10) / 10);
    long long whole = llround(MIN(seconds, 1e15));
    if (whole < 60)
        return printed("%llds", whole);
    if (whole < 3600)
        return printed("%lldm%02llds", whole / 60, whole % 60);
    if (whole < 86400)
        return printed("%lldh%02lldm", whole / 3600, whole / 60 % 60);
    return printed("%lldd%02lldh", whole / 86400, whole / 3600 % 24);
}

NumberText number_dollars(double dollars)
{
    NumberText out;
    g_snprintf(out.text, sizeof out.text, dollars > 0 && dollars < 0.1 ? "$%.2g" : "$%.2f",
               dollars);
    return out;
}

NumberText number_bytes(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    return printed("%g %s", bytes < 100 ? round(bytes * 10) / 10 : round(bytes), units[unit]);
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

void number_sort(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
}
