/* The least that a tuner with besom's files must do: make each trial's folders and log, start it,
 * and wait for it. Nothing is read or stored. With no command, it writes a result itself. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void make_folder(const char *path)
{
    if (mkdir(path, 0777) != 0)
        err(1, "cannot make %s", path);
}

static void write_log(const char *path)
{
    int log = open(path, O_WRONLY | O_CREAT, 0666);
    if (log < 0 || dprintf(log, "loss=1\n") < 0 || close(log) != 0)
        err(1, "cannot write %s", path);
}

static void start_trial(long trial, char **command)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "trials/%ld", trial);
    make_folder(path);
    snprintf(path, sizeof path, "trials/%ld/checkpoint", trial);
    make_folder(path);
    snprintf(path, sizeof path, "trials/%ld/output.log", trial);
    if (!*command) {
        write_log(path);
        return;
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, path, O_WRONLY | O_CREAT, 0666);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t pid;
    if (posix_spawnp(&pid, command[0], &actions, NULL, command, environ) != 0)
        errx(1, "cannot start %s", command[0]);
    posix_spawn_file_actions_destroy(&actions);
}

/* Each slot is a process, since posix_spawn holds its caller until the child has exec'd. */
static void run_slot(long first, long last, long stride, char **command)
{
    for (long trial = first; trial <= last; trial += stride) {
        start_trial(trial, command);
        int status;
        if (*command && (wait(&status) < 0 || status != 0))
            errx(1, "trial %ld failed", trial);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: %s TRIALS SLOTS [COMMAND...]", argv[0]);
    long trials = strtol(argv[1], NULL, 10);
    long slots = strtol(argv[2], NULL, 10);

    make_folder("trials");
    for (long slot = 1; slot <= slots; slot++) {
        pid_t pid = fork();
        if (pid < 0)
            err(1, "cannot fork");
        if (pid == 0) {
            run_slot(slot, trials, slots, argv + 3);
            return 0;
        }
    }
    for (int status; wait(&status) > 0;) {
        if (status != 0)
            return 1;
    }
    return 0;
}
