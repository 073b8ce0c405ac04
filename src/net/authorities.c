#include "net/authorities.h"

#include "base/dist.h"

#include <sys/stat.h>

static const char *const SYSTEM_FILES[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat, Amazon Linux */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, which has dropped that link */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",                                 /* Alpine */
};

static char *find_file(void)
{
    const char *named = g_getenv("SSL_CERT_FILE");
    if (named && *named)
        return g_strdup(named);
    g_autofree char *dist = dist_own_folder();
    if (!dist)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(SYSTEM_FILES); i++) {
        struct stat facts;
        if (stat(SYSTEM_FILES[i], &facts) == 0 && facts.st_size > 0)
            return g_strdup(SYSTEM_FILES[i]);
    }
    return g_build_filename(dist, DIST_CERTIFICATES, NULL);
}

const char *authorities_file(void)
{
    static char *file;
    static gsize is_known;
    if (g_once_init_enter(&is_known)) {
        file = find_file();
        g_once_init_leave(&is_known, 1);
    }
    return file;
}
