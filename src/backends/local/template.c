#include "backends/local/template.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "spec/preload.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

extern const char besom_template_py[], besom_forked_py[];

enum { ANSWER_BYTES_MAX = 4096, LEAVING_MS = 500 };
static const double IDLE_S = 30;

/* The code travels in the environment, so that `ps` shows a short line. */
static const char bootstrap[] = "exec(__import__('os').environ['BESOM_TEMPLATE'],{})";

static char **command_of_template(const PythonCommand *parts)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **word = parts->interpreter; *word; word++)
        g_strv_builder_add(words, *word);
    g_strv_builder_add(words, "-c");
    g_strv_builder_add(words, bootstrap);
    g_strv_builder_add(words, parts->target[1]); /* only for people */
    return g_strv_builder_end(words);
}

static char **variables_of_template(const Template *template, const Launch *launch)
{
    char **variables = g_strdupv(launch->variables);
    variables = g_environ_setenv(variables, "BESOM_TEMPLATE", besom_template_py, TRUE);
    variables = g_environ_setenv(variables, "BESOM_TEMPLATE_FORKED", besom_forked_py, TRUE);
    return g_environ_setenv(variables, "BESOM_TEMPLATE_MODULES", template->modules, TRUE);
}

static void append_list(GString *request, char *const *words)
{
    g_string_append_printf(request, "%u%c", g_strv_length((char **)words), '\0');
    for (; *words; words++)
        g_string_append_len(request, *words, (gssize)strlen(*words) + 1);
}

/* A file, as a socket would hold up the keeper until the imports are done. -1 with errno set. */
static int write_request(const PythonCommand *parts, char *const *command, const Launch *launch)
{
    g_autoptr(GString) request = g_string_new(NULL);
    char *const *lists[] = {command, parts->interpreter, parts->target,
                            environ, launch->variables,  parts->assignments};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        append_list(request, lists[i]);
    int fd = memfd_create("request", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, request->str, request->len) != (ssize_t)request->len) {
        descriptors_close(&fd);
        errno = ENOMEM;
    }
    return fd;
}

enum { SENT_OUT, SENT_ERR, SENT_REQUEST, SENT_CHANNEL, SENT_COUNT };

static bool send_fds(int to, const int fds[SENT_COUNT])
{
    return descriptors_send(to, "!", 1, fds, SENT_COUNT) > 0;
}

/* Returns the other end, or -1 with errno set. */
static int open_pair(int *own)
{
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    *own = ends[0];
    return ends[1];
}

static bool start(Template *template, Program *program, const Launch *launch, char **command,
                  const int fds[SENT_COUNT])
{
    template_end(template);
    auto_fd input = open_pair(&template->fd);
    g_auto(GStrv) variables = variables_of_template(template, launch);
    return input >= 0 && send_fds(template->fd, fds) &&
           program_run(program, &(Launch){.command = command, .variables = variables},
                       template->keeper, (CommandFds){fds[SENT_OUT], fds[SENT_ERR], input});
}

bool template_launch(Template *template, Program *program, const Launch *launch, Pipes *pipes)
{
    g_auto(PythonCommand) parts;
    if (python_command_split(launch->command, &parts)) /* by a parameter's value */
        return program_launch(program, launch, template->keeper, pipes, -1);
    g_auto(GStrv) command = command_of_template(&parts);
    int write_ends[STREAM_COUNT];
    pipes_open(pipes, write_ends);
    auto_fd out = write_ends[STREAM_OUT];
    auto_fd err = write_ends[STREAM_ERR];
    auto_fd request = write_request(&parts, command, launch);
    auto_fd channel = open_pair(&template->channel_fd);
    const int fds[SENT_COUNT] = {out, err, request, channel};
    if (out < 0 || err < 0 || request < 0 || channel < 0)
        return false;
    if (!template->keeper->resident || !send_fds(template->fd, fds))
        return start(template, program, launch, command, fds);
    keeper_recall(template->keeper);
    return true;
}

static void heed(Template *template, char kind, const char *text, Output *output)
{
    if (kind == 'F') {
        if (keeper_hand_over(template->keeper, (pid_t)g_ascii_strtoll(text, NULL, 10)))
            send(template->channel_fd, "!", 1, MSG_NOSIGNAL);
        else
            descriptors_close(&template->channel_fd);
        return;
    }
    output_remark(output, text);
    if (kind == 'R' && !template->refusal)
        template->refusal = g_strdup(text);
}

void template_listen(Template *template, Output *output)
{
    while (template->channel_fd >= 0) {
        char answer[ANSWER_BYTES_MAX + 1];
        ssize_t size = recv(template->channel_fd, answer, ANSWER_BYTES_MAX, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return;
        answer[MAX(size, 0)] = '\0';
        if (size > 0)
            heed(template, *answer, answer + 1, output);
        else
            descriptors_close(&template->channel_fd);
    }
}

void template_rest(Template *template)
{
    descriptors_close(&template->channel_fd);
    g_clear_pointer(&template->refusal, g_free);
    template->idle_since_s = clock_steady_s();
}

double template_deadline_s(const Template *template)
{
    return template->fd >= 0 ? template->idle_since_s + IDLE_S : INFINITY;
}

/* It is given a moment to delete the temporary files of its imports. */
void template_end(Template *template)
{
    if (template->keeper->resident && shutdown(template->fd, SHUT_WR) == 0)
        poll(&(struct pollfd){template->fd, POLLIN, 0}, 1, LEAVING_MS);
    keeper_evict(template->keeper);
    descriptors_close(&template->fd);
}
