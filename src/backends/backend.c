#include "backends/backend.h"

#include "backends/local/local.h"

Backend *backend_new(const BackendSetup *setup)
{
    static Backend *(*const constructors[])(const BackendSetup *) = {
        [BACKEND_LOCAL] = local_backend_new,
    };
    return constructors[setup->spec->backend](setup);
}
