#include "cli/detach.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int release_fd = -1;

bool detach_begin(GError **error)
{
    int ends[2];
    fflush(NULL);
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return fail_errno(error, "cannot detach");
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0) {
        release_fd = ends[1];
        setsid();
        return freopen("/dev/null", "r", stdin) || fail_errno(error, "cannot open /dev/null");
    }
    char released;
    int status = 0;
    if (read(ends[0], &released, 1) != 1)
        waitpid(child, &status, 0);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : ERROR_FAILED);
}

void detach_release(void)
{
    if (release_fd >= 0 && write(release_fd, "", 1) == 1)
        close(release_fd);
    release_fd = -1;
}
