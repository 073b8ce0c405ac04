#include "devices/procfs.h"

#include "base/text.h"

#include <math.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU /* its inode, which the kernel fixes */
#define FIELD_MAX 0x1p53                  /* more than any machine has, and safe to add up */
enum { PASSWD_BYTES_MAX = 16384 };

char *procfs_read(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, args);
    va_end(args);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

gint64 procfs_field(const char *table, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = table; (at = strstr(at, name)); at += length) {
        if ((at > table && at[-1] != '\n') || !g_ascii_isspace(at[length]))
            continue;
        char *unit;
        double number = g_ascii_strtod(at + length, &unit);
        number *= g_str_has_prefix(unit, " kB") ? 1024 : 1;
        return (gint64)fmin(fmax(number, 0), FIELD_MAX);
    }
    return -1;
}

bool procfs_is_in_container(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino != INITIAL_PID_NAMESPACE;
}

const char *procfs_user_name(uid_t uid)
{
    static GHashTable *names; /* a look-up may go over the network */
    if (!names)
        names = g_hash_table_new(NULL, NULL);
    char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(uid));
    if (name)
        return name;

    char buffer[PASSWD_BYTES_MAX];
    struct passwd entry, *found = NULL;
    getpwuid_r(uid, &entry, buffer, sizeof buffer, &found);
    name = found ? text_printable(found->pw_name) : g_strdup_printf("uid %u", uid);
    g_hash_table_insert(names, GUINT_TO_POINTER(uid), name);
    return name;
}
