/* The one error convention: return false or NULL and set a GError whose code is the exit status
 * it deserves. A message names the place, the cause and the fix. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define BESOM_ERROR (besom_error_quark())
GQuark besom_error_quark(void);

typedef enum {
    ERROR_FAILED = 1,   /* the run, or the machine under it, failed */
    ERROR_MISTAKE = 2,  /* a mistake in the call or the file */
    ERROR_CAPACITY = 3, /* the work can never fit, or capacity did not come in time */
} ErrorCode;

void error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* ERROR_FAILED, with the text of errno appended. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For `return fail(...)`. Macros, so that the compiler sees the false. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
