#include "backends/sagemaker/bill.h"

#include <stdio.h>
#include <string.h>

struct Bill {
    char *path;
    char **types;
    GHashTable *jobs; /* a set of names */
    double *instance_s;
};

static bool count(Bill *bill, const char *job, guint type, double instance_s)
{
    bool is_new = g_hash_table_add(bill->jobs, g_strdup(job));
    bill->instance_s[type] += is_new ? instance_s : 0;
    return is_new;
}

/* A line that a crash cut short lacks its last word. */
static void read_line(Bill *bill, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    for (guint type = 0; g_strv_length(words) == 4 && bill->types[type]; type++)
        if (g_str_equal(words[1], bill->types[type]) && g_str_equal(words[3], "instance-seconds"))
            count(bill, words[0], type, g_ascii_strtod(words[2], NULL));
}

Bill *bill_open(const Spec *spec, const char *folder)
{
    Bill *bill = g_new(Bill, 1);
    *bill = (Bill){
        .path = g_build_filename(folder, BILL_NAME, NULL),
        .types = spec->backend.instance_types,
        .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .instance_s = g_new0(double, g_strv_length(spec->backend.instance_types)),
    };
    g_autofree char *text = NULL;
    char *rest = g_file_get_contents(bill->path, &text, NULL, NULL) ? text : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));)
        read_line(bill, line);
    return bill;
}

void bill_free(Bill *bill)
{
    g_free(bill->path);
    g_hash_table_unref(bill->jobs);
    g_free(bill->instance_s);
    g_free(bill);
}

bool bill_has(const Bill *bill, const char *job)
{
    return g_hash_table_contains(bill->jobs, job);
}

void bill_add(Bill *bill, const char *job, guint type, double instance_s)
{
    FILE *file = count(bill, job, type, instance_s) ? fopen(bill->path, "ae") : NULL;
    if (!file)
        return;
    fprintf(file, "%s %s %.1f instance-seconds\n", job, bill->types[type], instance_s);
    fclose(file);
}

double bill_instance_s(const Bill *bill, guint type)
{
    return bill->instance_s[type];
}
