/* For tests/e2e/test_boot.py: writes what a cluster file makes of the boot scripts.
 *   boot-parts FILE PORT ORPHAN_S SELF_REMOVAL   head.sh, boot.sh, worker.sh and files.tar.gz
 *   boot-parts FILE LINE                         runs the line as on the head */
#include "fleet/boot.h"

#include <stdlib.h>
#include <unistd.h>

static void write_script(const char *name, char *text)
{
    g_assert_true(g_file_set_contents(name, text, -1, NULL));
    g_free(text);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Cluster) cluster = cluster_load(argv[1], NULL, &error);
    if (cluster && argc == 3) {
        g_auto(GStrv) words = boot_head_command(cluster, argv[2]);
        return execvp(words[0], words);
    }
    g_autoptr(GBytes) files = cluster ? boot_pack_files(cluster, &error) : NULL;
    if (!files) {
        g_printerr("%s\n", error->message);
        return error->code;
    }
    g_assert_true(g_file_set_contents("files.tar.gz", g_bytes_get_data(files, NULL),
                                      (gssize)g_bytes_get_size(files), NULL));
    BootContact contact = {"127.0.0.1", strtoul(argv[2], NULL, 10), g_getenv("TOKEN")};
    write_script("head.sh", boot_script(cluster, &cluster->head, "10.0.0.1", "rays-token"));
    write_script("boot.sh", boot_script(cluster, &cluster->types[0], "10.0.0.1", "rays-token"));
    write_script("worker.sh", boot_worker_script(cluster, &cluster->types[0], &contact,
                                                 strtod(argv[3], NULL), argv[4]));
    return 0;
}
