#include "cli/dashboard.h"

#include "web/server.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

char *dashboard_link(const Doorway *doorway)
{
    return g_strdup_printf("%s/?token=%s", doorway->url, doorway->token);
}

/* A grandchild, since a tuner ends every child that is no keeper. It lets go of the terminal, so
 * that it sees a run to its end after Ctrl-C, and holds no pipe of the caller's open. */
static G_NORETURN void serve_aside(const Doorway *doorway, int lifeline_fd)
{
    pid_t grandchild = fork();
    if (grandchild != 0)
        _exit(grandchild < 0);
    setsid();
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    Server *server = server_open(doorway, NULL);
    if (server)
        server_run(server, lifeline_fd);
    _exit(0);
}

bool dashboard_accompany(const Call *call, GError **error)
{
    if (!call_flag(call, "ui"))
        return true;
    if (call_flag(call, "remote"))
        return fail(error, ERROR_MISTAKE,
                    "--remote returns at once, so --ui would too; run `besom ui` afterwards");
    g_autoptr(Doorway) doorway = doorway_open(NULL, DOORWAY_USUAL_PORT, NULL, error);
    if (!doorway)
        return false;
    int lifeline[2], status = 0;
    pid_t child = pipe2(lifeline, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return fail_errno(error, "cannot start the dashboard");
    close(lifeline[child == 0 ? 1 : 0]);
    if (child == 0)
        serve_aside(doorway, lifeline[0]);
    if (waitpid(child, &status, 0) == child && status != 0)
        return fail(error, ERROR_FAILED,
                    "cannot start the dashboard: there is no room for a process");
    g_autofree char *link = dashboard_link(doorway);
    fprintf(stderr, "dashboard: %s\n", link);
    return true;
}
