#include "base/error.h"

#include <errno.h>

GQuark besom_error_quark(void)
{
    return g_quark_from_static_string("besom-error");
}

void error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(BESOM_ERROR, code, format, args));
    va_end(args);
}

void error_set_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(error, ERROR_FAILED, "%s: %s", what, g_strerror(cause));
    errno = cause;
}
