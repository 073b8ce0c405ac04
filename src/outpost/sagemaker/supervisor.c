/* Process 1 of the tuner's job. It runs `besom resume`, keeps S3 up to date, and stays until
 * nothing of the experiment is left, since its own end takes the whole machine with it. */
#include "outpost/outpost.h"

#include "backends/remote/remote.h"
#include "backends/sagemaker/aboard.h"
#include "base/clock.h"
#include "base/fields.h"
#include "base/text.h"
#include "base/tree.h"
#include "outpost/sagemaker/mirror.h"
#include "store/home.h"
#include "trial/log.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAILURE_PATH "/opt/ml/output/failure"
#define MESSAGE_START "besom: "

/* SageMaker kills the job 120 s after SIGTERM. A second one makes the tuner store its end and leave
 * the jobs that are still stopping to its broker. */
enum { HURRY_S = 90, SIGNAL_STATUS_BASE = 128, POLL_US = 50000, REASON_LINES = 3 };
/* Each update sends whole files, so it may take only a share of the time. */
static const double UPDATE_PAUSE_S_MIN = 1, UPDATE_SHARE_MAX = 0.25;
static const double LAST_UPDATE_PATIENCE_S = 600;

static volatile sig_atomic_t tuner_pid, is_stopping;

typedef struct {
    json_t *orders;
    char *folder, *log_path, *mark;
    Experiment *experiment; /* as it came */
    Line *line;
    Mirror *mirror;
    int log_fd;
    char *trouble; /* of the last update */
} Supervisor;

static void supervisor_clear(Supervisor *supervisor)
{
    g_clear_pointer(&supervisor->mirror, mirror_free);
    g_clear_pointer(&supervisor->line, line_close);
    experiment_free(supervisor->experiment);
    json_decref(supervisor->orders);
    g_free(supervisor->folder);
    g_free(supervisor->log_path);
    g_free(supervisor->mark);
    g_free(supervisor->trouble);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Supervisor, supervisor_clear)

/* From the handler, since a call to S3 may be holding up the rest. */
static void pass_on(int signal G_GNUC_UNUSED)
{
    if (!is_stopping)
        alarm(HURRY_S);
    is_stopping = true;
    if (tuner_pid)
        kill(tuner_pid, SIGTERM);
}

static bool unpack(Supervisor *supervisor, GError **error)
{
    const char *orders_path = SAGEMAKER_CHANNELS_DIR "/" KIT_CHANNEL "/" ORDERS_NAME;
    supervisor->orders = json_load_file(orders_path, 0, NULL);
    if (!field_text(supervisor->orders, "name") || !field_text(supervisor->orders, "job"))
        return fail(error, ERROR_MISTAKE, "%s is missing; `besom run --remote` makes such a job",
                    orders_path);
    g_unsetenv("BESOM_HOME");
    g_autofree char *home = home_path();
    const char *folder = supervisor->folder =
        g_build_filename(home, field_text(supervisor->orders, "name"), NULL);
    supervisor->log_path = g_build_filename(folder, TUNER_LOG_NAME, NULL);
    supervisor->mark = g_build_filename(folder, REMOTE_MARK_NAME, NULL);
    g_autofree char *trials = g_build_filename(folder, "trials", NULL);
    g_mkdir_with_parents(home, 0777);
    static const atomic_bool never;
    if (!tree_copy(SAGEMAKER_CHANNELS_DIR "/" FOLDER_CHANNEL, folder, &never, error))
        return false;
    g_mkdir_with_parents(trials, 0777);
    supervisor->log_fd = open(supervisor->log_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
    lseek(supervisor->log_fd, 0, SEEK_END);
    /* The uploads are there already. */
    return g_file_set_contents(supervisor->mark, "", 0, error) &&
           (supervisor->experiment = experiment_open(folder, error));
}

static bool connect_up(Supervisor *supervisor, GError **error)
{
    aboard_declare(field_text(supervisor->orders, "supplies"));
    g_setenv("AWS_REGION", field_text_or(supervisor->orders, "region", ""), TRUE);
    /* The tuner only asks whether they are set. Their values are among the supplies. */
    for (char **name = supervisor->experiment->spec->backend.env; name && *name; name++)
        g_setenv(*name, "", FALSE);
    supervisor->line = line_open(supervisor->experiment, NULL, error);
    if (supervisor->line)
        supervisor->mirror =
            mirror_new(supervisor->line, supervisor->folder, field_text(supervisor->orders, "job"));
    return supervisor->line;
}

/* Also shows that the role will do, before any trial depends on that. */
static bool begin_billing(Supervisor *supervisor, GError **error)
{
    json_auto_t *job = NULL;
    if (!line_describe(supervisor->line, field_text(supervisor->orders, "job"), &job, error))
        return false;
    if (field_is(job, "TrainingJobStatus", "Stopping"))
        is_stopping = true;
    const json_t *start = field(job, "TrainingStartTime");
    Fare fare = {fare_read(supervisor->folder).earlier,
                 json_number_value(field(supervisor->orders, "rate")),
                 start ? json_number_value(start) : clock_unix_s()};
    return fare_write(supervisor->folder, fare, error) && mirror_update(supervisor->mirror, error);
}

/* The job's own output, which CloudWatch keeps, is there even if S3 fails. */
static bool update(Supervisor *supervisor)
{
    char bytes[BUFSIZ];
    for (ssize_t size; (size = read(supervisor->log_fd, bytes, sizeof bytes)) > 0;)
        fwrite(bytes, 1, size, stdout);
    g_autoptr(GError) error = NULL;
    bool is_sent = mirror_update(supervisor->mirror, &error);
    if (error && g_strcmp0(error->message, supervisor->trouble) != 0)
        printf(MESSAGE_START "S3 is falling behind, so no trial can start: %s\n", error->message);
    text_set(&supervisor->trouble, error ? error->message : NULL);
    fflush(stdout);
    return is_sent;
}

static pid_t spawn(const Supervisor *supervisor, const char *verb, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    int fd = open(supervisor->log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    GPid pid = 0;
    if (program)
        g_spawn_async_with_fds(NULL, (char *[]){program, (char *)verb, supervisor->folder, NULL},
                               NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid, -1, fd, fd,
                               error);
    close(fd);
    return pid;
}

/* Until no process is left, the broker of a dead tuner included. Returns how `pid` ended. */
static int tend(Supervisor *supervisor, pid_t pid)
{
    int ending = 0, status = 0;
    double due_s = 0;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) >= 0;) {
        double now_s = clock_steady_s();
        if (ended == pid) {
            ending = status;
            tuner_pid = 0;
        } else if (now_s >= due_s) {
            update(supervisor);
            due_s = now_s + fmax(UPDATE_PAUSE_S_MIN, (clock_steady_s() - now_s) / UPDATE_SHARE_MAX);
        } else {
            g_usleep(POLL_US);
        }
    }
    return ending;
}

/* NULL for a run that was stopped or that went well. */
static char *explain(const Supervisor *supervisor, int ending)
{
    g_autoptr(Experiment) after = experiment_open(supervisor->folder, NULL);
    if (ending == 0 || is_stopping || (after && after->state == RUN_STOPPED && WIFEXITED(ending)))
        return NULL;
    if (WIFSIGNALED(ending))
        return g_strdup_printf("the tuner was killed by signal %d", WTERMSIG(ending));
    g_auto(GStrv) lines = trial_log_last_lines(supervisor->log_path, REASON_LINES);
    guint count = g_strv_length(lines);
    if (count > 0 && g_str_has_prefix(lines[count - 1], MESSAGE_START))
        return g_strdup(lines[count - 1] + strlen(MESSAGE_START));
    return g_strdup(after && after->note ? after->note : "the tuner failed");
}

/* Returns its exit status. */
static int run_tuner(Supervisor *supervisor, GError **error)
{
    pid_t pid = is_stopping ? 0 : spawn(supervisor, "resume", error);
    if (!pid)
        return SIGNAL_STATUS_BASE + SIGTERM;
    tuner_pid = pid;
    if (is_stopping)
        kill(pid, SIGTERM);
    int ending = tend(supervisor, pid);
    int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : SIGNAL_STATUS_BASE + WTERMSIG(ending);
    g_autofree char *reason = explain(supervisor, ending);
    if (reason)
        error_set(error, status, "%s", reason);
    return status;
}

static void wind_up(Supervisor *supervisor, int status, const GError *failure)
{
    mirror_note_end(supervisor->mirror, status, failure ? failure->message : NULL);
    pid_t cleaner = access(supervisor->mark, F_OK) == 0 ? spawn(supervisor, "clean", NULL) : 0;
    if (cleaner)
        tend(supervisor, cleaner);
    double until_s = clock_steady_s() + LAST_UPDATE_PATIENCE_S;
    while (!update(supervisor) && supervisor->line->verdict != AWS_DENIED &&
           supervisor->line->verdict != AWS_REFUSED && clock_steady_s() < until_s)
        g_usleep((gulong)(UPDATE_PAUSE_S_MIN * G_USEC_PER_SEC));
}

int outpost_sagemaker_main(void)
{
    struct sigaction passing = {.sa_handler = pass_on, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &passing, NULL);
    sigaction(SIGALRM, &passing, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    g_auto(Supervisor) supervisor = {0};
    g_autoptr(GError) error = NULL;
    if (unpack(&supervisor, &error) && connect_up(&supervisor, &error)) {
        int status = begin_billing(&supervisor, &error) ? run_tuner(&supervisor, &error) : 0;
        if (error && error->domain != BESOM_ERROR)
            error->code = ERROR_FAILED;
        wind_up(&supervisor, error ? error->code : status, error);
    }
    if (!error && supervisor.trouble)
        error_set(&error, ERROR_FAILED, "the last results are not in S3: %s", supervisor.trouble);
    if (!error)
        return 0;
    printf(MESSAGE_START "the job fails: %s\n", error->message);
    g_file_set_contents(FAILURE_PATH, error->message, -1, NULL);
    return error->domain == BESOM_ERROR ? error->code : ERROR_FAILED;
}
