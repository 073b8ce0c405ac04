/* The shell scripts that make a machine a node of the Ray cluster. The caller frees each. */
#pragma once

#include "spec/cluster.h"

/* The last line that boot/node.sh prints. */
#define BOOT_DONE_LINE "besom: the start commands are done"

/* What a worker needs to find its scaler, which takes "Authorization: Bearer TOKEN" and serves:
 *   GET  /boot/TYPE   boot_script for that node type, whose name is escaped
 *   GET  /files       the archive of boot_pack_files
 *   POST /beat        a sign of life, with the end of the boot log
 *   POST /failed      the same, when the boot script has failed */
typedef struct {
    const char *head_ip;
    guint port;
    const char *token;
} BootContact;

/* An Order's script for a worker. It fetches the files and the boot script, runs that as
 * `ssh_user`, and beats for ever, across reboots too. A worker whose beats go unanswered for
 * `orphan_s` runs `self_removal`. */
char *boot_worker_script(const Cluster *cluster, const NodeType *type, const BootContact *contact,
                         double orphan_s, const char *self_removal);

/* For `ssh_user` to run, with the path of the files' archive as $1: puts the files in place, runs
 * the initialization commands, starts any container, and runs the setup and start commands. It may
 * be run again, as after a stop. It holds Ray's token, and puts that in ~/.ray/auth_token. */
char *boot_script(const Cluster *cluster, const NodeType *type, const char *head_ip,
                  const char *ray_token);
/* The words that run a shell line on the head as its start commands are run, so that `ray` is
 * found. */
char **boot_head_command(const Cluster *cluster, const char *line);

/* `file_mounts`, less what is excluded, which may come to 512 MB. It blocks. */
GBytes *boot_pack_files(const Cluster *cluster, GError **error);
