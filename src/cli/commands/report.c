#include "web/report.h"
#include "cli/command.h"
#include "cli/show/style.h"

/* The name that nobody chose may replace only an earlier report. */
static bool is_free_to_write(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return !file || g_mapped_file_get_length(file) == 0 ||
           report_is_one(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)) ||
           fail(error, ERROR_MISTAKE, "%s exists, and is no report; choose a file with -o", path);
}

static int report(const Call *call, GError **error)
{
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    g_autoptr(GBytes) html = experiment ? report_make(experiment, error) : NULL;
    if (!html)
        return ERROR_FAILED;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(html, &size), *chosen = call_flag(call, "output");
    if (g_strcmp0(chosen, "-") == 0) {
        fwrite(bytes, 1, size, stdout);
        return 0;
    }
    g_autofree char *path =
        chosen ? g_strdup(chosen) : g_strconcat(experiment->name, ".html", NULL);
    if ((chosen || is_free_to_write(path, error)) &&
        g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666, error))
        style_print_line(stdout, "%s", path);
    return 0;
}

const Command command_report = {
    .name = "report",
    .usage = "[NAME] [-o FILE]",
    .summary = "Write the results as one HTML file, to send to someone",
    .examples = "  besom report\n"
                "  besom report digits -o results.html\n",
    .flags =
        (const Flag[]){{"output", 'o', "FILE", "Where; - for standard output (default: NAME.html)"},
                       {0}},
    .arguments_max = 1,
    .run = report,
};
