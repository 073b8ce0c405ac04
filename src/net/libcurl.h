/* libcurl, loaded when it is first needed. With the thirty libraries behind it, it would add 5 ms
 * to every start of besom, and so to every keeper's. */
#pragma once

#include "base/error.h"

#include <curl/curl.h>

#define LIBCURL_CALLS(X)                                                                           \
    X(global_init)                                                                                 \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_getinfo)                                                                                \
    X(easy_strerror)                                                                               \
    X(easy_cleanup)                                                                                \
    X(multi_init)                                                                                  \
    X(multi_setopt)                                                                                \
    X(multi_add_handle)                                                                            \
    X(multi_remove_handle)                                                                         \
    X(multi_socket_action)                                                                         \
    X(multi_info_read)                                                                             \
    X(multi_cleanup)                                                                               \
    X(slist_append)                                                                                \
    X(slist_free_all)                                                                              \
    X(url)                                                                                         \
    X(url_set)                                                                                     \
    X(url_cleanup)                                                                                 \
    X(version_info)

typedef struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    LIBCURL_CALLS(DECLARE)
#undef DECLARE
} Libcurl;

/* Filled in by libcurl_load. */
extern Libcurl curl;

bool libcurl_load(GError **error);
