#include "net/libcurl.h"

#include <dlfcn.h>

Libcurl curl;

bool libcurl_load(GError **error)
{
    static bool is_loaded;
    if (is_loaded)
        return true;
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, ERROR_FAILED, "this back end needs libcurl (%s); install libcurl4",
                    dlerror());
#define FIND(name)                                                                                 \
    curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name);                              \
    if (!curl.name)                                                                                \
        return fail(error, ERROR_FAILED, "libcurl lacks curl_%s; install a newer one", #name);
    LIBCURL_CALLS(FIND)
#undef FIND
    CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return fail(error, ERROR_FAILED, "libcurl cannot start: %s", curl.easy_strerror(code));
    is_loaded = true;
    return true;
}
