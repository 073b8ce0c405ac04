#include "outpost/cluster/cluster.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/show/cluster_view.h"

static const char *const verbs[] = {"up", "status", "scale", "down", NULL};

static bool check_call(const Call *call, guint64 *workers, GError **error)
{
    static const char *const owners[][2] = {
        {"workers", "scale"}, {"type", "scale"}, {"force", "down"}};
    const char *verb = call_argument(call, 0), *count = call_flag(call, "workers");
    g_autofree char *hint = text_did_you_mean(verb ? verb : "", verbs);
    if (!verb || !g_strv_contains(verbs, verb))
        return fail(error, ERROR_MISTAKE, "usage: besom cluster %s%s", command_cluster.usage, hint);
    if (!call_argument(call, 1))
        return fail(error, ERROR_MISTAKE, "which cluster? Give its file: besom cluster %s FILE",
                    verb);
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
        if (call_flag(call, owners[i][0]) && !g_str_equal(verb, owners[i][1]))
            return fail(error, ERROR_MISTAKE, "--%s is for `besom cluster %s`", owners[i][0],
                        owners[i][1]);
    return !g_str_equal(verb, "scale") ||
           (count && g_ascii_string_to_unsigned(count, 10, 0, G_MAXINT, workers, NULL)) ||
           fail(error, ERROR_MISTAKE, "give --workers with a whole number, such as --workers 2");
}

static int cluster(const Call *call, GError **error)
{
    guint64 workers = 0;
    g_autoptr(Site) site =
        check_call(call, &workers, error) ? site_open(call_argument(call, 1), error) : NULL;
    if (!site)
        return ERROR_MISTAKE;
    const char *verb = call_argument(call, 0);
    json_auto_t *standing = g_str_equal(verb, "up")       ? site_up(site, error)
                            : g_str_equal(verb, "status") ? site_status(site, error)
                            : g_str_equal(verb, "scale")
                                ? site_scale(site, workers, call_flag(call, "type"), error)
                                : site_down(site, call_flag(call, "force"), error);
    if (!standing)
        return ERROR_FAILED;
    if (call_flag(call, "json")) {
        json_dumpf(standing, stdout, JSON_REAL_PRECISION(12));
        putchar('\n');
    } else {
        cluster_view_print(standing, site->path, g_str_equal(verb, "status"));
    }
    return 0;
}

const Command command_cluster = {
    .name = "cluster",
    .usage = "up|status|scale|down FILE [flags]",
    .summary = "Bring up, show, scale or delete the cloud machines of a Ray cluster file",
    .examples = "  besom cluster up aws.yaml                   also applies a changed file\n"
                "  besom cluster status aws.yaml\n"
                "  besom cluster scale aws.yaml --workers 2    --workers 0 takes that back\n"
                "  besom cluster down aws.yaml\n",
    .flags = (const Flag[]){{"workers", 0, "N", "scale: keep at least so many"},
                            {"type", 0, "NAME", "scale: of this node type, if there are several"},
                            {"force", 0, NULL, "down: even if results would be lost"},
                            FLAG_JSON,
                            {0}},
    .arguments_max = 2,
    .run = cluster,
};
