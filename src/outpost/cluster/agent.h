/* The besom that ssh starts on the head. It takes one request, as a parcel, and sends back files,
 * notes {"say": LINE}, and at last {"answer": OBJECT} or {"error": TEXT, "code": N}.
 *
 *   "do"      with                                           answer
 *   stock                                                    "files": a digest of the archive
 *   set_up    "ip", "facts", "build"; the file, the archive  as status
 *   wake                                                     nothing; the scaler runs
 *   status                                                   the scaler's, and "unfetched": [NAME]
 *   scale     "workers", "type"                              the same
 *   close     "is_forced"                                    the same; the scaler has ended
 *   start     "uid", "number", "name", "spec", "code",       "told": the size of the tuner's log;
 *             "env"; the code, the folder                    or "has_newer", and nothing began
 *   look      "uid", "number", "store", "log"                see runs_look
 *   log       "uid", "name", "log"
 *   ask       "uid", "request"                               the tuner's
 *   fetched   "uid", "number"
 *   clean     "uid"                                          "jobs": how many were ended
 */
#pragma once

#include "fleet/head.h"

/* In the head's folder: each build that was sent, by its digest, and a link to the current one. */
#define AGENT_BUILDS_NAME "builds"
#define AGENT_BUILD_NAME "build"
/* Locked for as long as the scaler runs or is being restarted. */
#define AGENT_KEEPER_NAME "keeper.lock"
#define AGENT_CODE_NAME "code.tar.gz"

enum { AGENT_ABSENT = 127 }; /* the shell's status */

typedef struct {
    char *folder; /* the head's */
    char *inbox;  /* with the files that came */
    json_t *request;
} Agent;

typedef json_t *AgentVerb(const Agent *agent, GError **error);

void agent_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* In the head's folder. The caller frees it. */
char *agent_file(const Agent *agent, const char *name);
/* With flock's `operation`, until this process ends. */
void agent_lock(const Agent *agent, const char *name, int operation);
/* Starts a program in a session of its own, which writes to the end of that log. Returns 0 if it
 * could not. */
GPid agent_spawn(const char *const *argv, char **env, int input_fd, int log_fd, GError **error);
bool agent_write(const char *path, const json_t *json, GError **error);

/* setup.c */
AgentVerb setup_stock, setup_apply, setup_wake, setup_status, setup_scale, setup_close;
bool setup_is_ray_up(void);
/* Fails unless the scaler runs, and keeps the cluster from being closed or set up meanwhile. */
bool setup_keep(const Agent *agent, GError **error);

/* runs.c */
AgentVerb runs_start, runs_look, runs_log, runs_ask, runs_note_fetched, runs_clean;
/* Adds "unfetched" to the scaler's `status`: the names of experiments whose last results are still
 * to be fetched. Adds to its "experiments" any that run and that the scaler has yet to hear of. */
void runs_add_to(const Agent *agent, json_t *status);
