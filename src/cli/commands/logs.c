#include "base/json.h"
#include "cli/command.h"
#include "outpost/outpost.h"
#include "store/home.h"
#include "trial/layout.h"
#include "trial/log.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Polled, because no notice of a change crosses a network file system. */
enum { POLL_US = 100000, POLLS_A_LOOK = 3, READ_BYTES = 65536 };

typedef struct {
    guint trial; /* 0 for the tuner */
    char *path;
    LogCursor cursor;
    GString *unfinished_line; /* NULL unless it is printed as JSON */
} Tail;

static void print_json_line(Tail *tail)
{
    g_autoptr(GString) out = g_string_new("{");
    json_put_number_at(out, "trial", tail->trial ? tail->trial : (double)NAN);
    json_put_text_at(out, "line", tail->unfinished_line->str);
    printf("%s}\n", out->str);
    g_string_truncate(tail->unfinished_line, 0);
}

static void print_bytes(Tail *tail, const char *bytes, size_t size)
{
    if (!tail->unfinished_line)
        fwrite(bytes, 1, size, stdout);
    for (size_t i = 0; tail->unfinished_line && i < size; i++) {
        if (bytes[i] == '\n')
            print_json_line(tail);
        else if (bytes[i])
            g_string_append_c(tail->unfinished_line, bytes[i]);
    }
}

/* Opened anew each time, which is what makes a network file system look again. */
static bool print_new_output(Tail *tail, GError **error)
{
    int fd = open(tail->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "cannot open %s", tail->path);
    char bytes[READ_BYTES];
    gssize size;
    while ((size = trial_log_read(fd, &tail->cursor, bytes, sizeof bytes)) > 0)
        print_bytes(tail, bytes, size);
    bool is_read = size == 0 || fail_errno(error, "cannot read %s", tail->path);
    close(fd);
    fflush(stdout);
    return is_read;
}

static bool may_print_more(const char *folder, guint trial)
{
    outpost_refresh(folder);
    g_autoptr(Experiment) experiment = experiment_open(folder, NULL);
    if (!experiment || experiment->state != RUN_RUNNING)
        return false;
    g_autoptr(TrialRecord) record = trial ? experiment_trial(experiment, trial, NULL) : NULL;
    return !record || !trial_state_is_over(record->state);
}

/* A remote tuner's is still to be fetched. */
static bool has_tuner_log(const Experiment *experiment, GError **error)
{
    g_autofree char *path = g_build_filename(experiment->folder, TUNER_LOG_NAME, NULL);
    return experiment->away || access(path, F_OK) == 0 ||
           fail(error, ERROR_FAILED,
                "the tuner of %s printed to its terminal, and kept no log; `besom status` shows "
                "how it stands",
                experiment->name);
}

/* The experiment's folder, or NULL. Its store is shut again, so following holds nothing open. */
static char *find_trial(const Call *call, guint *trial, GError **error)
{
    const char *name = call->arguments->len > 1 ? call_argument(call, 0) : NULL;
    const char *which = call_argument(call, name ? 1 : 0);
    if (!which) {
        error_set(error, ERROR_MISTAKE,
                  "which trial? Give its number, `best` or `tuner`: besom logs 7");
        return NULL;
    }
    bool wants_best = g_str_equal(which, "best"), wants_tuner = g_str_equal(which, "tuner");
    if (!wants_best && !wants_tuner && !call_count(which, "", trial, NULL)) {
        error_set(
            error, ERROR_MISTAKE,
            "'%s' is no trial; give its number, `best` or `tuner` last: besom logs [NAME] TRIAL",
            which);
        return NULL;
    }
    g_autoptr(Experiment) experiment = call_open_experiment(name, error);
    g_autoptr(GArray) front = experiment && wants_best ? call_front(experiment, error) : NULL;
    if (!experiment || (wants_best && !front))
        return NULL;
    if (wants_tuner)
        return has_tuner_log(experiment, error) ? g_strdup(experiment->folder) : NULL;
    if (front)
        *trial = point_first_trial(experiment->spec, g_array_index(front, PointResult, 0).point);

    bool may_wait = call_flag(call, "follow") && experiment->state == RUN_RUNNING;
    g_autoptr(TrialRecord) record = experiment_trial(experiment, *trial, may_wait ? NULL : error);
    if (!record && may_wait)
        fprintf(stderr, "besom: waiting for trial %u to start\n", *trial);
    return record || may_wait ? g_strdup(experiment->folder) : NULL;
}

static int logs(const Call *call, GError **error)
{
    guint trial = 0;
    g_autofree char *folder = find_trial(call, &trial, error);
    if (!folder)
        return ERROR_MISTAKE;
    g_autofree char *trial_folder = trial_folder_path(folder, trial);
    g_autofree char *path =
        trial ? trial_log_path(trial_folder) : g_build_filename(folder, TUNER_LOG_NAME, NULL);
    g_autoptr(GString) line = call_flag(call, "json") ? g_string_new(NULL) : NULL;
    Tail tail = {.trial = trial, .path = path, .unfinished_line = line};

    /* The state is looked at first, so the last bytes are read after the end was seen. */
    bool is_following = call_flag(call, "follow");
    for (guint polls = 0;; polls++, g_usleep(POLL_US)) {
        if (is_following && polls % POLLS_A_LOOK == 0)
            is_following = may_print_more(folder, trial);
        if (polls % POLLS_A_LOOK == 0)
            outpost_fetch_log(folder, trial);
        if (!print_new_output(&tail, error) || !is_following)
            break;
    }
    if (line && line->len > 0)
        print_json_line(&tail);
    return 0;
}

const Command command_logs = {
    .name = "logs",
    .usage = "[NAME] TRIAL [flags]",
    .summary = "Print a trial's output, or the tuner's",
    .examples = "  besom logs 7\n"
                "  besom logs -f 7           follow it until it ends\n"
                "  besom logs digits best\n"
                "  besom logs -f tuner       what a run with --remote or --detach prints\n",
    .flags = (const Flag[]){{"follow", 'f', NULL, "Keep printing until the trial is over"},
                            {"json", 0, NULL, "Print one JSON object for each line"},
                            {0}},
    .arguments_max = 2,
    .run = logs,
};
