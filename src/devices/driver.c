#include "devices/driver.h"

#include "devices/nvml_abi.h"

#include <dlfcn.h>

enum {
    PROCESSES_MAX = 1024, /* in one list; a longer one is judged by its memory alone */
    SLICES_MAX = 64,
};

typedef int ListCall(AbiDevice, unsigned *, AbiProcess *);

typedef struct {
    AbiDevice handle;
    gint64 reserved;   /* by the driver itself */
    const char *fault; /* that it had from the start */
} Card;

struct Driver {
    int (*init)(void);
    const char *(*error_text)(int);
    int (*count)(unsigned *);
    int (*handle)(unsigned, AbiDevice *);
    int (*uuid)(AbiDevice, char *, unsigned);
    int (*name)(AbiDevice, char *, unsigned);
    int (*memory)(AbiDevice, AbiMemory *);

    /* Any of these may be NULL. */
    int (*memory_v2)(AbiDevice, AbiMemoryV2 *);
    int (*utilization)(AbiDevice, AbiUtilization *);
    int (*compute_mode)(AbiDevice, unsigned *);
    int (*mig_mode)(AbiDevice, unsigned *, unsigned *);
    int (*slices_max)(AbiDevice, unsigned *);
    int (*slice)(AbiDevice, unsigned, AbiDevice *);
    ListCall *list_compute, *list_mps, *list_graphics;

    bool has_plain_numbers;
    Card cards[GPUS_MAX];
};

#define CALL_OPTIONAL(call, ...) ((call) ? (call)(__VA_ARGS__) : ABI_NOT_SUPPORTED)

/* _v2 comes first, because some drivers of the 535 series write larger entries in _v3. */
static ListCall *find_list(void *library, const char *kind)
{
    void *call = NULL;
    for (int version = 2; !call && version <= 3; version++) {
        g_autofree char *name =
            g_strdup_printf("nvmlDeviceGet%sRunningProcesses_v%d", kind, version);
        call = dlsym(library, name);
    }
    return call;
}

static bool find_calls(Driver *driver, void *library)
{
    driver->init = dlsym(library, "nvmlInit_v2");
    driver->error_text = dlsym(library, "nvmlErrorString");
    driver->count = dlsym(library, "nvmlDeviceGetCount_v2");
    driver->handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    driver->uuid = dlsym(library, "nvmlDeviceGetUUID");
    driver->name = dlsym(library, "nvmlDeviceGetName");
    driver->memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    driver->memory_v2 = dlsym(library, "nvmlDeviceGetMemoryInfo_v2");
    driver->utilization = dlsym(library, "nvmlDeviceGetUtilizationRates");
    driver->compute_mode = dlsym(library, "nvmlDeviceGetComputeMode");
    driver->mig_mode = dlsym(library, "nvmlDeviceGetMigMode");
    driver->slices_max = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount");
    driver->slice = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex");
    driver->list_compute = find_list(library, "Compute");
    driver->list_mps = find_list(library, "MPSCompute");
    driver->list_graphics = find_list(library, "Graphics");
    return driver->init && driver->error_text && driver->count && driver->handle && driver->uuid &&
           driver->name && driver->memory;
}

static void add_card(Driver *driver, Machine *machine, Card card, unsigned number, int slice)
{
    if (machine->n_gpus == GPUS_MAX)
        return;
    Gpu *gpu = &machine->gpus[machine->n_gpus];
    gpu->is_slice = slice >= 0;
    if (gpu->is_slice)
        g_snprintf(gpu->id, sizeof gpu->id, "%u.%d", number, slice);
    else
        g_snprintf(gpu->id, sizeof gpu->id, "%u", number);

    if (card.handle) {
        int result = driver->uuid(card.handle, gpu->uuid, sizeof gpu->uuid);
        if (result != ABI_SUCCESS)
            card.fault = driver->error_text(result);
        driver->name(card.handle, gpu->model, sizeof gpu->model);
        AbiMemoryV2 memory = {.version = ABI_MEMORY_V2};
        if (CALL_OPTIONAL(driver->memory_v2, card.handle, &memory) == ABI_SUCCESS)
            card.reserved = (gint64)memory.reserved;
    }
    if (card.fault || gpu->is_slice)
        driver->has_plain_numbers = false;
    driver->cards[machine->n_gpus++] = card;
}

static void add_card_or_slices(Driver *driver, Machine *machine, Card card, unsigned number)
{
    unsigned mode = 0, pending_mode, places = 0;
    int n_slices = 0;
    if (CALL_OPTIONAL(driver->mig_mode, card.handle, &mode, &pending_mode) == ABI_SUCCESS &&
        mode == ABI_MIG_ENABLED) {
        card.fault = "MIG is on, and it has no slice that may be used";
        CALL_OPTIONAL(driver->slices_max, card.handle, &places);
    }
    for (unsigned i = 0; i < MIN(places, SLICES_MAX); i++) {
        Card slice = {0};
        if (CALL_OPTIONAL(driver->slice, card.handle, i, &slice.handle) == ABI_SUCCESS)
            add_card(driver, machine, slice, number, n_slices++);
    }
    if (!n_slices)
        add_card(driver, machine, card, number, -1);
}

static void add_cards(Driver *driver, Machine *machine, unsigned count)
{
    driver->has_plain_numbers = true;
    for (unsigned i = 0, number = 0; i < MIN(count, GPUS_MAX); i++) {
        AbiDevice handle;
        int result = driver->handle(i, &handle);
        if (result == ABI_SUCCESS)
            add_card_or_slices(driver, machine, (Card){.handle = handle}, number++);
        else if (result == ABI_NO_PERMISSION) /* fenced off, as by Slurm */
            driver->has_plain_numbers = false;
        else
            add_card(driver, machine, (Card){.fault = driver->error_text(result)}, number++, -1);
    }
}

/* NVML is never shut down or unloaded: either can hang, and the process's end does both. */
Driver *driver_open(Machine *machine, char **remark)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return NULL;
    g_autofree Driver *driver = g_new0(Driver, 1);
    if (!find_calls(driver, library)) {
        *remark = g_strdup("NVIDIA's driver is too old; version 450 or later is needed");
        return NULL;
    }
    unsigned count = 0;
    int result = driver->init();
    if (result == ABI_SUCCESS)
        result = driver->count(&count);
    if (result != ABI_SUCCESS) {
        *remark = g_strdup_printf("NVIDIA's driver does not answer (%s); see what nvidia-smi says",
                                  driver->error_text(result));
        return NULL;
    }
    add_cards(driver, machine, count);
    return g_steal_pointer(&driver);
}

void driver_free(Driver *driver)
{
    g_free(driver);
}

bool driver_has_plain_numbers(const Driver *driver)
{
    return driver->has_plain_numbers;
}

/* For calls that a sound GPU may refuse in many ways. */
static bool is_answered(const Driver *driver, int result, Sighting *sighting)
{
    if (result == ABI_GPU_IS_LOST || result == ABI_RESET_REQUIRED)
        sighting->fault = driver->error_text(result);
    return result == ABI_SUCCESS;
}

/* Returns what processes hold. */
static gint64 read_memory(const Driver *driver, const Card *card, Sighting *sighting)
{
    AbiMemory memory;
    int result = driver->memory(card->handle, &memory);
    if (result == ABI_SUCCESS) {
        sighting->total = (gint64)memory.total;
        sighting->free = (gint64)memory.free;
    } else if (result != ABI_NOT_SUPPORTED && result != ABI_NO_PERMISSION) {
        sighting->fault = driver->error_text(result);
    }
    return MAX(sighting->total - sighting->free - card->reserved, 0);
}

static void read_list(const Driver *driver, const Card *card, ListCall *list, bool is_graphics,
                      Sighting *sighting)
{
    AbiProcess processes[PROCESSES_MAX];
    unsigned count = PROCESSES_MAX;
    if (!is_answered(driver, CALL_OPTIONAL(list, card->handle, &count, processes), sighting))
        return;

    /* Another list's entry is the same process. Within a list, a container may see one pid for
     * many. */
    GArray *tenants = sighting->tenants;
    guint n_earlier = tenants->len;
    for (unsigned i = 0; i < count; i++) {
        Tenant listed = {.pid = (pid_t)processes[i].pid, .bytes = (gint64)processes[i].bytes};
        guint at = 0;
        while (at < n_earlier && g_array_index(tenants, Tenant, at).pid != listed.pid)
            at++;
        if (at == n_earlier) {
            at = tenants->len;
            g_array_append_val(tenants, listed);
        }
        Tenant *tenant = &g_array_index(tenants, Tenant, at);
        tenant->bytes = MAX(tenant->bytes, listed.bytes);
        tenant->draws |= is_graphics;
        tenant->computes |= !is_graphics;
    }
}

Sighting driver_look(const Driver *driver, guint index)
{
    const Card *card = &driver->cards[index];
    Sighting sighting = {.fault = card->fault,
                         .tenants = g_array_new(FALSE, FALSE, sizeof(Tenant))};
    gint64 held_before = sighting.fault ? 0 : read_memory(driver, card, &sighting);
    if (sighting.fault)
        return sighting;

    read_list(driver, card, driver->list_compute, false, &sighting);
    read_list(driver, card, driver->list_mps, false, &sighting);
    read_list(driver, card, driver->list_graphics, true, &sighting);
    /* Memory that comes or goes meanwhile must not pass for an unlisted process's. */
    gint64 held_after = read_memory(driver, card, &sighting);
    sighting.held = MIN(held_before, held_after);

    AbiUtilization utilization = {0};
    if (is_answered(driver, CALL_OPTIONAL(driver->utilization, card->handle, &utilization),
                    &sighting))
        sighting.busy_percent = utilization.gpu;
    unsigned mode = 0;
    is_answered(driver, CALL_OPTIONAL(driver->compute_mode, card->handle, &mode), &sighting);
    sighting.is_exclusive = mode == ABI_MODE_EXCLUSIVE;
    if (mode == ABI_MODE_PROHIBITED)
        sighting.fault = "its compute mode is Prohibited";
    return sighting;
}
