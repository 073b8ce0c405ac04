/* Reads the kernel's tables of "name value" lines, and what they say of processes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The text of a file; "" if it cannot be read. The caller frees it. */
char *procfs_read(const char *path_format, ...) G_GNUC_PRINTF(1, 2);
/* The number on the line that begins with the word `name`, in bytes if it says kB; or -1. */
gint64 procfs_field(const char *table, const char *name);

/* Whether this process is outside the initial pid namespace. */
bool procfs_is_in_container(void);
/* The user's printable name, or else number. It lasts for ever. For one thread at a time. */
const char *procfs_user_name(uid_t uid);
