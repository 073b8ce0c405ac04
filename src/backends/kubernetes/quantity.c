#include "backends/kubernetes/quantity.h"

#include <glib.h>
#include <math.h>
#include <string.h>

double quantity_read(const char *text)
{
    static const char prefixes[] = "num kMGTPE";
    char *suffix = NULL;
    double number = g_ascii_strtod(text ? text : "0", &suffix);
    const char *prefix = *suffix ? strchr(prefixes, *suffix == 'K' ? 'k' : *suffix) : NULL;
    if (!prefix)
        return number;
    double power = (double)(prefix - strchr(prefixes, ' '));
    return power < 0 ? number / pow(1000, -power)
                     : number * pow(suffix[1] == 'i' ? 1024 : 1000, power);
}
