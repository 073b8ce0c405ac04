/* A stand-in for libnvidia-ml.so.1. Every call reads the folder that NVML_STANDIN_STATE names.
 * Each file there is one line of key=value words. Write it at one go, as echo does, or rename it
 * into place; an empty file counts as missing. Sizes are bytes, or end in K, M or G.
 *
 * gpu-N           GPU N, from 0 with no gaps. With any gpu-N.M, from 0, MIG is on and those are
 *                 its slices.
 *   uuid=U          needed
 *   total=80G       0 if it cannot say, as with unified memory
 *   reserved=0      the driver's own memory
 *   busy=0          utilisation, in percent
 *   mode=0          compute mode: 2 prohibited, 3 exclusive
 *   error=15        every call about it fails with this code: 15 lost, 4 no permission
 *   unlisted=1      its lists of processes are empty, as in some containers
 *
 * gpu-N-pid-P     Process P on GPU N (or on slice N.M). The file goes when the process has ended.
 *   bytes=0         or "unknown"
 *   kind=compute    or graphics or mps, or several: compute+graphics
 *   stays=1         it is there until the file is removed, so P need not be a real process
 *   listed_as=Q     its pid as listed, as in a container that is shown the host's pids
 *
 * driver          Optional.
 *   error=18        initialisation fails with this code
 *   hang=1          calls about GPUs wait until this is taken back
 *
 * So a trial takes memory with: echo bytes=6G >$NVML_STANDIN_STATE/gpu-$CUDA_VISIBLE_DEVICES-pid-$$
 */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "devices/nvml_abi.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#define SAME_VALUE(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define SAME_FIELD(Ours, ours, Theirs, theirs)                                                     \
    _Static_assert(sizeof(Ours) == sizeof(Theirs) &&                                               \
                       offsetof(Ours, ours) == offsetof(Theirs, theirs) &&                         \
                       sizeof((Ours){0}.ours) == sizeof((Theirs){0}.theirs),                       \
                   #Ours "." #ours)

SAME_VALUE(ABI_SUCCESS, NVML_SUCCESS);
SAME_VALUE(ABI_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(ABI_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME_VALUE(ABI_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME_VALUE(ABI_RESET_REQUIRED, NVML_ERROR_RESET_REQUIRED);
SAME_VALUE(ABI_MODE_PROHIBITED, NVML_COMPUTEMODE_PROHIBITED);
SAME_VALUE(ABI_MODE_EXCLUSIVE, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
SAME_VALUE(ABI_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
SAME_VALUE(ABI_MEMORY_V2, nvmlMemory_v2);
SAME_VALUE(sizeof(AbiDevice), sizeof(nvmlDevice_t));
SAME_VALUE(sizeof(int), sizeof(nvmlReturn_t));
SAME_VALUE(sizeof(unsigned), sizeof(nvmlComputeMode_t));
SAME_FIELD(AbiMemory, total, nvmlMemory_t, total);
SAME_FIELD(AbiMemory, free, nvmlMemory_t, free);
SAME_FIELD(AbiMemoryV2, version, nvmlMemory_v2_t, version);
SAME_FIELD(AbiMemoryV2, reserved, nvmlMemory_v2_t, reserved);
SAME_FIELD(AbiUtilization, gpu, nvmlUtilization_t, gpu);
SAME_FIELD(AbiProcess, pid, nvmlProcessInfo_v2_t, pid);
SAME_FIELD(AbiProcess, bytes, nvmlProcessInfo_v2_t, usedGpuMemory);
SAME_FIELD(AbiProcess, bytes, nvmlProcessInfo_t, usedGpuMemory);

enum { SLICES_MAX = 7, HANG_STEP_US = 10000 };

/* A handle is the interned name of a GPU's file. */
static const char *file_of(nvmlDevice_t device)
{
    return (const char *)device;
}

static const char *state_folder(void)
{
    const char *folder = g_getenv("NVML_STANDIN_STATE");
    return folder ? folder : "/nonexistent";
}

/* The file's words, or NULL. */
static char **read_words(const char *name)
{
    g_autofree char *path = g_build_filename(state_folder(), name, NULL);
    g_autofree char *text = NULL;
    bool is_there = g_file_get_contents(path, &text, NULL, NULL) && *text;
    return is_there ? g_strsplit_set(text, " \n", -1) : NULL;
}

static const char *text_at(char **words, const char *key, const char *otherwise)
{
    const char *text = g_environ_getenv(words, key);
    return text ? text : otherwise;
}

static guint64 number_at(char **words, const char *key, const char *otherwise)
{
    static const char units[] = "KMG";
    char *end;
    guint64 number = g_ascii_strtoull(text_at(words, key, otherwise), &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    return unit ? number << (10 * (unit - units + 1)) : number;
}

static guint64 driver_number(const char *key)
{
    g_auto(GStrv) words = read_words("driver");
    return number_at(words, key, "0");
}

static nvmlReturn_t read_gpu(nvmlDevice_t device, char ***words)
{
    while (driver_number("hang"))
        g_usleep(HANG_STEP_US);
    *words = read_words(file_of(device));
    return *words ? (nvmlReturn_t)number_at(*words, "error", "0") : NVML_ERROR_GPU_IS_LOST;
}

static nvmlReturn_t find_handle(const char *prefix, unsigned index, nvmlDevice_t *device)
{
    g_autofree char *name = g_strdup_printf("%s%u", prefix, index);
    g_auto(GStrv) words = read_words(name);
    *device = (nvmlDevice_t)g_intern_string(name);
    return words ? (nvmlReturn_t)number_at(words, "error", "0") : NVML_ERROR_NOT_FOUND;
}

static bool is_alive(const char *pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/stat", pid);
    g_autofree char *stat = NULL;
    return g_file_get_contents(path, &stat, NULL, NULL) && !strstr(stat, ") Z ");
}

/* Adds those of `kind` to `list`, if there is one. Returns the bytes of all. */
static guint64 read_processes(nvmlDevice_t device, const char *kind, GArray *list)
{
    g_autofree char *prefix = g_strconcat(file_of(device), "-pid-", NULL);
    g_autoptr(GDir) folder = g_dir_open(state_folder(), 0, NULL);
    guint64 sum = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_auto(GStrv) words = g_str_has_prefix(name, prefix) ? read_words(name) : NULL;
        if (!words)
            continue;
        const char *pid = name + strlen(prefix);
        if (!number_at(words, "stays", "0") && !is_alive(pid)) {
            g_autofree char *path = g_build_filename(state_folder(), name, NULL);
            unlink(path);
            continue;
        }
        nvmlProcessInfo_v2_t process = {.pid = number_at(words, "listed_as", pid),
                                        .usedGpuMemory = number_at(words, "bytes", "0")};
        sum += process.usedGpuMemory;
        if (g_str_equal(text_at(words, "bytes", ""), "unknown"))
            process.usedGpuMemory = NVML_VALUE_NOT_AVAILABLE;
        if (list && strstr(text_at(words, "kind", "compute"), kind))
            g_array_append_val(list, process);
    }
    return sum;
}

static nvmlReturn_t list_processes(nvmlDevice_t device, const char *kind, unsigned *count,
                                   nvmlProcessInfo_v2_t *infos)
{
    g_auto(GStrv) words = NULL;
    nvmlReturn_t result = read_gpu(device, &words);
    if (result != NVML_SUCCESS)
        return result;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof *infos);
    if (!number_at(words, "unlisted", "0"))
        read_processes(device, kind, list);
    bool fits = list->len <= *count;
    *count = list->len;
    if (fits && list->len)
        memcpy(infos, list->data, list->len * sizeof *infos);
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static nvmlReturn_t read_text(nvmlDevice_t device, const char *key, const char *otherwise,
                              char *text, unsigned length)
{
    g_auto(GStrv) words = NULL;
    nvmlReturn_t result = read_gpu(device, &words);
    if (result == NVML_SUCCESS && g_strlcpy(text, text_at(words, key, otherwise), length) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    return result;
}

/* Slices have neither utilisation nor a compute mode. */
static nvmlReturn_t read_whole_gpu_number(nvmlDevice_t device, const char *key, unsigned *number)
{
    g_auto(GStrv) words = NULL;
    nvmlReturn_t result = read_gpu(device, &words);
    *number = number_at(words, key, "0");
    return strchr(file_of(device), '.') ? NVML_ERROR_INVALID_ARGUMENT : result;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return (nvmlReturn_t)driver_number("error");
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    switch (result) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST:
        return "GPU is lost";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "Driver/library version mismatch";
    default:
        return "Unknown Error";
    }
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    nvmlDevice_t device;
    for (*deviceCount = 0; find_handle("gpu-", *deviceCount, &device) != NVML_ERROR_NOT_FOUND;)
        ++*deviceCount;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    return find_handle("gpu-", index, device);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *migDevice)
{
    g_autofree char *prefix = g_strconcat(file_of(device), ".", NULL);
    return find_handle(prefix, index, migDevice);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *currentMode, unsigned *pendingMode)
{
    nvmlDevice_t slice;
    bool is_on = nvmlDeviceGetMigDeviceHandleByIndex(device, 0, &slice) != NVML_ERROR_NOT_FOUND;
    *currentMode = *pendingMode = is_on ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device G_GNUC_UNUSED, unsigned *count)
{
    *count = SLICES_MAX;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    return read_text(device, "uuid", "", uuid, length);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    return read_text(device, "name", "Stand-in GPU", name, length);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    g_auto(GStrv) words = NULL;
    nvmlReturn_t result = read_gpu(device, &words);
    if (result != NVML_SUCCESS)
        return result;
    memory->total = number_at(words, "total", "80G");
    memory->reserved = number_at(words, "reserved", "0");
    memory->used = read_processes(device, NULL, NULL);
    memory->free = memory->total - MIN(memory->reserved + memory->used, memory->total);
    return memory->total ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlMemory_v2_t full = {.version = nvmlMemory_v2};
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo_v2(device, &full);
    *memory = (nvmlMemory_t){full.total, full.free, full.total - full.free};
    return result;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    utilization->memory = 0;
    return read_whole_gpu_number(device, "busy", &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    return read_whole_gpu_number(device, "mode", mode);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_v2_t *infos)
{
    return list_processes(device, "compute", infoCount, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                      nvmlProcessInfo_v2_t *infos)
{
    return list_processes(device, "graphics", infoCount, infos);
}

/* Only as _v3, so that both versions are bound. */
nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                        nvmlProcessInfo_t *infos)
{
    return list_processes(device, "mps", infoCount, infos);
}
