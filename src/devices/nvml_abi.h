/* The little of NVML's binary interface that is used, so that building needs nothing of NVIDIA's.
 * The tests' stand-in checks it against the real header. */
#pragma once

enum {
    ABI_SUCCESS = 0,
    ABI_NOT_SUPPORTED = 3,
    ABI_NO_PERMISSION = 4,
    ABI_GPU_IS_LOST = 15,
    ABI_RESET_REQUIRED = 16,
};
enum { ABI_MODE_PROHIBITED = 2, ABI_MODE_EXCLUSIVE = 3 };
enum { ABI_MIG_ENABLED = 1 };

typedef struct nvmlDevice_st *AbiDevice;

typedef struct {
    unsigned long long total, free, used;
} AbiMemory;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} AbiMemoryV2;
#define ABI_MEMORY_V2 ((unsigned)sizeof(AbiMemoryV2) | 2U << 24)

typedef struct {
    unsigned gpu, memory;
} AbiUtilization;

typedef struct {
    unsigned pid;
    unsigned long long bytes; /* all ones if unknown */
    unsigned gpu_instance, compute_instance;
} AbiProcess;
