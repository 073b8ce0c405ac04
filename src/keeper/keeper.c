#include "keeper/keeper.h"

#include "base/clock.h"
#include "keeper/family.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Lets a `tee` or a worker pool that outlives the command finish by itself. */
static const double LINGER_S = 0.25;
/* A scheduler or a shutdown signals every process, in any order. So a command that dies of someone
 * else's SIGTERM has failed only if no stop follows within this time. */
static const double DOUBT_S = 0.5;
/* A process can fork between being listed and being killed, so killing goes on in rounds. */
static const double KILL_ROUND_S = 0.02;

/* When one end of a pipe closes, the kernel signals the owner of the other. Only the keeper holds
 * these, and nothing is written, so that happens exactly when it dies. Either may close first. */
static bool lay_tripwire(int ends[2])
{
    bool is_laid = pipe2(ends, O_CLOEXEC) == 0;
    for (int i = 0; is_laid && i < 2; i++)
        is_laid = fcntl(ends[i], F_SETSIG, SIGKILL) == 0 && fcntl(ends[i], F_SETFL, O_ASYNC) == 0;
    return is_laid;
}

bool keeper_init(Keeper *keeper)
{
    /* Blocked rather than ignored, because a command would inherit an ignored signal. */
    static const int heeded[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(heeded); i++)
        sigaddset(&signals, heeded[i]);
    sigprocmask(SIG_SETMASK, &signals, NULL);

    *keeper = (Keeper){.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    return keeper->signal_fd >= 0 && lay_tripwire(keeper->tripwire) &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_NAME, KEEPER_NAME) == 0;
}

/* posix_spawn cannot set the parent-death signal, the last guard if the keeper is killed too. */
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
static pid_t spawn(const char *program, char *const *argv, char *const *envp, CommandFds fds,
                   int death_signal)
{
    static volatile int exec_errno;
    sigset_t none;
    sigemptyset(&none);
    exec_errno = 0;
    pid_t child = vfork();
    if (child == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, death_signal);
        dup2(fds.out, STDOUT_FILENO);
        dup2(fds.err, STDERR_FILENO);
        if (fds.input >= 0 && dup2(fds.input, KEEPER_INPUT_FD) >= 0)
            fcntl(KEEPER_INPUT_FD, F_SETFD, 0); /* in case it had that number already */
        sigprocmask(SIG_SETMASK, &none, NULL);
        execve(program, argv, envp);
        exec_errno = errno;
        _exit(127);
    }
    if (!exec_errno)
        return child;
    waitpid(child, NULL, 0);
    errno = exec_errno;
    return -1;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)

static void begin(Keeper *keeper, pid_t leader)
{
    keeper->leader = keeper->group = leader;
    /* The kernel keeps the group itself, not its number, so no later group can be hit. */
    for (int i = 0; i < 2 && !keeper->relay; i++)
        fcntl(keeper->tripwire[i], F_SETOWN, -leader);
    keeper->is_busy = leader > 0;
    keeper->was_stopped = keeper->has_killed_group = false;
    keeper->term_at_s = keeper->kill_at_s = INFINITY;
}

bool keeper_launch(Keeper *keeper, const char *program, char *const *argv, char *const *envp,
                   CommandFds fds)
{
    g_assert(!keeper->is_busy);
    /* Podman, killed as it starts a container, leaves processes that it no longer knows of. */
    pid_t child = spawn(program, argv, envp, fds, keeper->relay ? 0 : SIGKILL);
    begin(keeper, MAX(child, 0));
    return keeper->is_busy;
}

bool keeper_hand_over(Keeper *keeper, pid_t fork)
{
    if (!keeper->leader || keeper->was_stopped || keeper->resident)
        return false;
    siginfo_t unused;
    if (fork <= 0 || waitid(P_PID, fork, &unused, WEXITED | WNOHANG | WNOWAIT) != 0) {
        kill(keeper->leader, SIGKILL); /* someone has killed the fork already */
        return false;
    }
    keeper->resident = keeper->leader;
    begin(keeper, fork);
    return true;
}

void keeper_recall(Keeper *keeper)
{
    g_assert(!keeper->is_busy && keeper->resident);
    begin(keeper, keeper->resident);
    keeper->resident = 0;
}

void keeper_evict(Keeper *keeper)
{
    if (!keeper->resident)
        return;
    kill(-keeper->resident, SIGKILL);
    waitpid(keeper->resident, NULL, 0);
    keeper->resident = 0;
}

static bool is_resident(const Process *child, void *keeper)
{
    return child->pid == ((const Keeper *)keeper)->resident;
}

/* For a keeper that has some child. The search cannot miss one, as a child stays in /proc until it
 * is reaped here. */
static bool has_command_left(Keeper *keeper)
{
    if (keeper->leader || !keeper->resident)
        return true;
    g_autoptr(GArray) family = family_list(is_resident, keeper);
    return family->len > 0;
}

/* The group is signalled whole only while its leader is unreaped: after that its number may come
 * to mean someone else's. */
static void signal_all(Keeper *keeper, int signal)
{
    if (keeper->leader && keeper->relay && keeper->relay(keeper->relay_data, signal))
        return;
    bool reached_group = keeper->leader && kill(-keeper->group, signal) == 0;
    g_autoptr(GArray) family = family_list(is_resident, keeper);
    for (guint i = 0; i < family->len; i++) {
        const Process *relative = &g_array_index(family, Process, i);
        if (!reached_group || relative->group != keeper->group)
            kill(relative->pid, signal);
    }
}

static void reap(Keeper *keeper)
{
    int status = 0;
    pid_t child;
    struct rusage usage;
    while ((child = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        if (child == keeper->resident)
            keeper->resident = 0;
        if (child != keeper->leader)
            continue;
        keeper->leader = 0;
        keeper->status = status;
        keeper->peak_kib = usage.ru_maxrss;
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && !keeper->was_stopped)
            keeper->in_doubt_until_s = clock_steady_s() + DOUBT_S;
        if (isinf(keeper->kill_at_s)) {
            keeper->term_at_s = clock_steady_s() + LINGER_S;
            keeper->kill_at_s = keeper->term_at_s + keeper->grace_s;
        }
    }
    if (keeper->was_stopped || clock_steady_s() >= keeper->in_doubt_until_s)
        keeper->in_doubt_until_s = 0;
    keeper->is_busy = (child == 0 && has_command_left(keeper)) || keeper->in_doubt_until_s;
}

void keeper_stop(Keeper *keeper, double grace_s)
{
    reap(keeper);
    double now_s = clock_steady_s();
    bool has_sent_term = isinf(keeper->term_at_s) && !isinf(keeper->kill_at_s);
    if (keeper->is_busy && !has_sent_term && !keeper->has_killed_group && grace_s > 0)
        signal_all(keeper, SIGTERM);
    keeper->term_at_s = INFINITY;
    keeper->kill_at_s = fmin(keeper->kill_at_s, now_s + grace_s);
    keeper->was_stopped |= keeper->leader || keeper->in_doubt_until_s;
}

void keeper_tend(Keeper *keeper)
{
    struct signalfd_siginfo signals[8];
    ssize_t size = read(keeper->signal_fd, signals, sizeof signals);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *signals; i++)
        keeper->is_dismissed |= signals[i].ssi_signo == SIGTERM || signals[i].ssi_signo == SIGINT;

    reap(keeper);
    double now_s = clock_steady_s();
    if (keeper->is_busy && now_s >= keeper->kill_at_s) {
        /* One call ends most commands, which spares a search of /proc. */
        if (keeper->leader && !keeper->has_killed_group && !keeper->relay)
            kill(-keeper->group, SIGKILL);
        else
            signal_all(keeper, SIGKILL);
        keeper->has_killed_group = true;
        keeper->term_at_s = INFINITY;
        keeper->kill_at_s = clock_steady_s() + KILL_ROUND_S;
    } else if (keeper->is_busy && now_s >= keeper->term_at_s) {
        signal_all(keeper, SIGTERM);
        keeper->term_at_s = INFINITY;
    }
}

double keeper_deadline_s(const Keeper *keeper)
{
    double doubt_s = keeper->in_doubt_until_s ? keeper->in_doubt_until_s : INFINITY;
    return keeper->is_busy ? fmin(doubt_s, fmin(keeper->term_at_s, keeper->kill_at_s)) : INFINITY;
}
