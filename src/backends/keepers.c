#include "backends/keepers.h"

#include "base/descriptors.h"
#include "keeper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns an errno value. */
static int spawn(char *const *argv, int wire_fd, int presence_fd, int book_fd, pid_t *pid)
{
    /* Moved out of the way first, in case they have the numbers that others are given. */
    auto_fd presence_copy = fcntl(presence_fd, F_DUPFD_CLOEXEC, KEEPER_BOOK_FD + 1);
    if (presence_copy < 0)
        return errno;
    auto_fd book_copy = fcntl(book_fd, F_DUPFD_CLOEXEC, KEEPER_BOOK_FD + 1);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, wire_fd, KEEPER_WIRE_FD);
    posix_spawn_file_actions_adddup2(&files, presence_copy, KEEPER_PRESENCE_FD);
    if (book_copy >= 0)
        posix_spawn_file_actions_adddup2(&files, book_copy, KEEPER_BOOK_FD);
    else
        posix_spawn_file_actions_addclose(&files, KEEPER_BOOK_FD);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    /* /proc/self/exe stays this very binary even if besom is upgraded during the run. */
    int failure = posix_spawn(pid, "/proc/self/exe", &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

int keepers_spawn(const char *const *arguments, int presence_fd, int book_fd, pid_t *pid,
                  GError **error)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, KEEPER_NAME);
    do
        g_ptr_array_add(argv, (char *)*arguments);
    while (*arguments++);
    int ends[2] = {-1, -1};
    int failure = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
                      ? spawn((char **)argv->pdata, ends[1], presence_fd, book_fd, pid)
                      : errno;
    descriptors_close(&ends[1]);
    if (!failure)
        return ends[0];
    descriptors_close(&ends[0]);
    error_set(error, ERROR_FAILED, "cannot start another process: %s", g_strerror(failure));
    return -1;
}
