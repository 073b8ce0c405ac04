#include "backends/output.h"

#include "base/clock.h"
#include "trial/files.h"
#include "trial/layout.h"
#include "trial/log.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* News of an objective may decide something. The rest only keeps the progress view fresh. */
static const double NEWS_INTERVAL_S = 0.005, SIGN_OF_LIFE_INTERVAL_S = 0.25;

#define SPARING_OFFER EXACT_TAG "folders on demand\n"

enum { LAST_WORDS_BYTES = 65536, STDIO_BLOCK_BYTES = 4096 };

struct Output {
    MetricReader *reader;
    guint n_wanted;
    TrialLog log;
    gint64 began_at; /* where in the log this attempt's output starts */
    bool has_unreported, has_reported;
    double reported_s;
    guint64 out_bytes; /* on standard output */
    bool is_within_line;

    /* Making two folders and a file is most of what a very short trial costs. */
    bool may_spare, is_sparing;
    char *unmade;  /* the trial's folder, while its log is put off; else NULL */
    GString *held; /* what that log is to start with */

    Report report;
    GString *metrics;
    char *rivals[OBJECTIVES_MAX];
};

Output *output_new(const MetricWanted *wanted, guint n_wanted, const char *counter)
{
    Output *output = g_new0(Output, 1);
    output->reader = metric_reader_new(wanted, n_wanted, counter);
    output->n_wanted = n_wanted;
    output->log.fd = -1;
    output->metrics = g_string_new(NULL);
    output->held = g_string_new(NULL);
    return output;
}

void output_wanted(const Spec *spec, MetricWanted wanted[OBJECTIVES_MAX])
{
    for (guint i = 0; i < spec->n_objectives; i++) {
        const Objective *objective = &spec->objectives[i];
        wanted[i] = (MetricWanted){objective->name, objective->pattern, objective->maximize};
    }
}

Output *output_for(const Spec *spec)
{
    MetricWanted wanted[OBJECTIVES_MAX];
    output_wanted(spec, wanted);
    return output_new(wanted, spec->n_objectives, spec->counter);
}

void output_free(Output *output)
{
    if (!output)
        return;
    trial_log_close(&output->log);
    metric_reader_free(output->reader);
    g_string_free(output->metrics, TRUE);
    g_string_free(output->held, TRUE);
    g_free(output->unmade);
    for (guint i = 0; i < output->n_wanted; i++)
        g_free(output->rivals[i]);
    g_free(output);
}

/* A first attempt finds a folder when a crash came before its trial was stored. That trial may have
 * had other parameters, so its checkpoint must not be picked up. */
static bool make_trial_folder(const Launch *launch)
{
    if (mkdir(launch->folder, 0777) == 0)
        return true;
    if (errno != EEXIST || launch->attempt > 1 || launch->is_adopted)
        return errno == EEXIST;
    g_autofree char *aside = g_strconcat(launch->folder, ".unrecorded-XXXXXX", NULL);
    return g_mkdtemp(aside) && rename(launch->folder, aside) == 0 &&
           mkdir(launch->folder, 0777) == 0;
}

/* False with errno set. */
static bool open_log(Output *output, const char *folder)
{
    g_autofree char *checkpoint = trial_checkpoint_path(folder), *log = trial_log_path(folder);
    return (mkdir(checkpoint, 0777) == 0 || errno == EEXIST) && trial_log_open(&output->log, log);
}

/* If that fails, the log is dropped as on a full disk. */
static void cease_sparing(Output *output)
{
    g_autofree char *folder = g_steal_pointer(&output->unmade);
    if (folder && (mkdir(folder, 0777) == 0 || errno == EEXIST) && open_log(output, folder))
        trial_log_append(&output->log, output->held->str, output->held->len);
}

void output_allow_sparing(Output *output)
{
    output->may_spare = true;
}

bool output_begin(Output *output, const Launch *launch, GError **error)
{
    metric_reader_reset(output->reader);
    output->has_unreported = output->has_reported = false;
    output->reported_s = clock_steady_s();
    output->out_bytes = 0;
    output->is_within_line = false;

    output->is_sparing &= !launch->command;
    if (output->is_sparing && launch->attempt == 1 && access(launch->folder, F_OK) != 0) {
        output->unmade = g_strdup(launch->folder);
        output->began_at = output->log.size = 0;
        g_string_truncate(output->held, 0);
        return true;
    }
    if (!make_trial_folder(launch) || !open_log(output, launch->folder))
        return fail_errno(error, "cannot set up %s", launch->folder);
    if (!trial_files_write(launch->files, launch->folder, error)) {
        trial_log_close(&output->log);
        return false;
    }
    output->began_at = output->log.size;
    if (launch->attempt > 1 && !launch->is_adopted) {
        g_autofree char *remark = g_strdup_printf("attempt %u", launch->attempt);
        output_remark(output, remark);
    }
    return true;
}

void output_rewind(Output *output, const Launch *launch)
{
    guint latest = 0;
    gint64 begins = 0;
    g_autoptr(GBytes) logged =
        trial_log_read_attempt(launch->folder, launch->attempt, &latest, &begins);
    if (logged && ftruncate(output->log.fd, begins) == 0)
        output->log.size = output->began_at = begins;
}

static bool is_one_report(const char *bytes, size_t size)
{
    static const char opening[] = EXACT_TAG "{";
    return size >= sizeof opening && memcmp(bytes, opening, strlen(opening)) == 0 &&
           memchr(bytes, '\n', size) == bytes + size - 1;
}

static void append(Output *output, const char *bytes, size_t size)
{
    if (output->unmade && output->held->len == 0 && is_one_report(bytes, size)) {
        g_string_append_len(output->held, bytes, (gssize)size);
        return;
    }
    cease_sparing(output);
    trial_log_append(&output->log, bytes, size);
}

void output_feed(Output *output, Stream stream, const char *bytes, size_t size)
{
    append(output, bytes, size);
    output->has_unreported = true;
    metric_reader_feed(output->reader, stream, bytes, size);
    if (stream == STREAM_OUT && size > 0) {
        output->out_bytes += size;
        output->is_within_line = bytes[size - 1] != '\n';
    }
}

void output_log(Output *output, const char *bytes, size_t size)
{
    const char *offer = memmem(bytes, size, SPARING_OFFER, strlen(SPARING_OFFER));
    const char *rest = offer ? offer + strlen(SPARING_OFFER) : bytes;
    if (offer)
        append(output, bytes, offer - bytes);
    append(output, rest, bytes + size - rest);
    output->has_unreported = true;
    output->is_sparing |= offer && output->may_spare;
}

MetricReader *output_reader(Output *output)
{
    return output->reader;
}

void output_on_logged(Output *output)
{
    output->has_unreported = true;
}

static bool has_every_objective(const Output *output)
{
    for (guint i = 0; i < output->n_wanted; i++)
        if (metric_reader_series(output->reader, i).reports == 0)
            return false;
    return true;
}

/* A buffer that fills is written out in whole blocks, wherever in a line that falls. */
bool output_seems_complete(Output *output)
{
    bool is_cut = output->out_bytes > 0 && output->out_bytes % STDIO_BLOCK_BYTES == 0;
    bool may_be_cut = output->is_within_line && output->out_bytes > STDIO_BLOCK_BYTES;
    if (is_cut || may_be_cut)
        return false;
    metric_reader_finish(output->reader);
    return has_every_objective(output) || metric_reader_failure(output->reader);
}

void output_remark(Output *output, const char *remark)
{
    cease_sparing(output);
    g_autofree char *line =
        g_strdup_printf("%s[besom: %s]\n", output->log.size ? "\n" : "", remark);
    trial_log_append(&output->log, line, strlen(line));
}

/* As PyTorch, the CUDA runtime, driver and libraries, TensorFlow, JAX and CuPy put it. */
static bool mentions_gpu_memory(const Output *output)
{
    static const char *const phrases[] = {
        "CUDA out of memory",
        "CUDA error: out of memory",
        "cudaErrorMemoryAllocation",
        "CUDA_ERROR_OUT_OF_MEMORY",
        "CUBLAS_STATUS_ALLOC_FAILED",
        "CUDNN_STATUS_ALLOC_FAILED",
        "OOM when allocating",
        "RESOURCE_EXHAUSTED: Out of memory",
        "cupy.cuda.memory.OutOfMemoryError",
    };
    gint64 from = output->log.size - LAST_WORDS_BYTES;
    from = MAX(from, output->began_at <= output->log.size ? output->began_at : 0);
    g_autofree char *words = g_malloc(LAST_WORDS_BYTES);
    gssize size = pread(output->log.fd, words, LAST_WORDS_BYTES, from);
    for (size_t i = 0; size > 0 && i < G_N_ELEMENTS(phrases); i++)
        if (memmem(words, size, phrases[i], strlen(phrases[i])))
            return true;
    return false;
}

void output_end(Output *output, Outcome *outcome)
{
    metric_reader_finish(output->reader);
    const char *failure = metric_reader_failure(output->reader);
    if (failure && outcome->kind == OUTCOME_EXITED) {
        outcome->code = outcome->code ? outcome->code : 1;
        outcome->detail = failure;
        outcome->has_own_words = true;
    }
    bool has_succeeded =
        outcome->kind == OUTCOME_EXITED && outcome->code == 0 && has_every_objective(output);
    bool needs_log = !has_succeeded;
    for (guint i = 0; i < output->n_wanted; i++)
        needs_log |= !isfinite(metric_reader_series(output->reader, i).last);
    if (!needs_log)
        g_clear_pointer(&output->unmade, g_free);
    cease_sparing(output);
    outcome->is_out_of_gpu_memory =
        !has_succeeded && outcome->kind != OUTCOME_STOPPED && mentions_gpu_memory(output);
    trial_log_close(&output->log);
}

guint64 output_count_reports(const Output *output)
{
    return metric_reader_series(output->reader, 0).reports;
}

static bool has_news(const Output *output)
{
    for (guint i = 0; i < output->n_wanted; i++)
        if (metric_reader_series(output->reader, i).changed)
            return true;
    return false;
}

double output_report_due_s(const Output *output)
{
    if (!output->has_unreported)
        return INFINITY;
    return output->reported_s + (has_news(output) ? NEWS_INTERVAL_S : SIGN_OF_LIFE_INTERVAL_S);
}

const Report *output_report(Output *output)
{
    output->report.has_news = !output->has_reported || has_news(output);
    for (guint i = 0; i < output->n_wanted; i++) {
        MetricSeries series = metric_reader_series(output->reader, i);
        guint kept = series.changed_from;
        g_free(output->rivals[i]);
        output->rivals[i] = metric_reader_rivals(output->reader, i);
        output->report.readings[i] = (Reading){
            .reports = series.reports,
            .last = series.last,
            .best = series.best,
            .is_counted = series.is_counted,
            .rivals = output->rivals[i],
            .kept = kept,
            .n_points = series.length - kept,
            .points = kept < series.length ? (const double *)&series.curve[kept] : NULL,
        };
    }
    metric_reader_put_json(output->reader, g_string_truncate(output->metrics, 0));
    output->report.metrics = output->metrics->str;
    metric_reader_mark_seen(output->reader);
    output->has_unreported = false;
    output->has_reported = true;
    output->reported_s = clock_steady_s();
    return &output->report;
}
