#include "outpost/cluster/agent.h"

#include "base/fields.h"
#include "base/tree.h"
#include "outpost/cluster/parcel.h"
#include "outpost/outpost.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

static const struct {
    const char *name;
    AgentVerb *run;
} verbs[] = {
    {"stock", setup_stock},   {"set_up", setup_apply}, {"wake", setup_wake},
    {"status", setup_status}, {"scale", setup_scale},  {"close", setup_close},
    {"start", runs_start},    {"look", runs_look},     {"log", runs_log},
    {"ask", runs_ask},        {"clean", runs_clean},   {"fetched", runs_note_fetched},
};

void agent_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    parcel_put_note(stdout, json_pack("{so}", "say", field_valid_text(text)));
}

char *agent_file(const Agent *agent, const char *name)
{
    return g_build_filename(agent->folder, name, NULL);
}

void agent_lock(const Agent *agent, const char *name, int operation)
{
    g_autofree char *path = agent_file(agent, name);
    flock(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), operation);
}

static void leave_session(void *data G_GNUC_UNUSED)
{
    setsid();
}

GPid agent_spawn(const char *const *argv, char **env, int input_fd, int log_fd, GError **error)
{
    GPid pid = 0;
    g_spawn_async_with_fds(NULL, (char **)argv, env,
                           G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, leave_session, NULL,
                           &pid, input_fd, log_fd, log_fd, error);
    return pid;
}

bool agent_write(const char *path, const json_t *json, GError **error)
{
    g_autofree char *text = json_dumps(json, JSON_SORT_KEYS);
    return g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

static json_t *serve(const Agent *agent, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (field_is(agent->request, "do", verbs[i].name))
            return verbs[i].run(agent, error);
    error_set(error, ERROR_FAILED, "the head has another besom; `besom cluster up` sends this one");
    return NULL;
}

int outpost_head_main(void)
{
    /* What was asked for is finished even if the connection is lost. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_build_filename(g_get_home_dir(), HEAD_FOLDER, NULL);
    g_autofree char *inbox = g_strdup_printf("%s/inbox-%d", folder, getpid());
    tree_remove(inbox, NULL);
    json_auto_t *request = parcel_take(stdin, inbox, &error);
    json_t *answer = request ? serve(&(Agent){folder, inbox, request}, &error) : NULL;
    tree_remove(inbox, NULL);
    if (answer)
        parcel_put_note(stdout, json_pack("{so}", "answer", answer));
    else if (error)
        parcel_put_note(stdout,
                        json_pack("{so si}", "error", field_valid_text(error->message), "code",
                                  error->domain == BESOM_ERROR ? error->code : ERROR_FAILED));
    return 0;
}
