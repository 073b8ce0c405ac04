/* This machine's CPUs, memory and GPUs, and who is using them. */
#pragma once

#include "devices/selection.h"

#include <sys/types.h>

typedef struct Devices Devices;

/* Takes a first look. NVML is loaded only `with_gpus`; without it there are no GPUs. It starts no
 * thread. */
Devices *devices_open(bool with_gpus);
void devices_free(Devices *devices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Devices, devices_free)

/* As of the first look, or of the last survey that was taken. Its GPUs keep their places. */
const Machine *devices_machine(const Devices *devices);
/* Why GPUs that seem to be there cannot be used, such as a driver that fails; or NULL. */
const char *devices_remark(const Devices *devices);

/* The value of CUDA_VISIBLE_DEVICES that gives just these, under CUDA_DEVICE_ORDER=PCI_BUS_ID:
 * numbers where they are sure to mean the same to CUDA, else UUIDs. A container numbers its GPUs
 * anew. The caller frees it. */
char *devices_visible_value(const Devices *devices, GpuSet set, bool is_for_container);

/* From here on threads watch the machine, and none of the calls below blocks. */
bool devices_watch(Devices *devices, GError **error);

/* Asks for GPUs for a trial. They are locked against other besoms and looked at afresh; then a
 * survey answers. Trials of this run may share a GPU. All are granted, or none. */
void devices_claim(Devices *devices, guint trial, GpuSet gpus);
/* Has the trial's GPUs looked at afresh; then a survey answers. */
void devices_recheck(Devices *devices, guint trial);
/* The trial's processes are the descendants of `root`. A later call replaces that. Costs next to
 * nothing. */
void devices_on_started(Devices *devices, guint trial, pid_t root);
/* Forgets the trial. GPUs that no other trial has, or soon claims, are unlocked. Costs next to
 * nothing. */
void devices_on_ended(Devices *devices, guint trial);
/* The processes and the GPUs of `from` are now those of `to`. */
void devices_hand_over(Devices *devices, guint from, guint to);
/* While eager, memory is measured every 50 ms or so rather than every second or two. */
void devices_set_eager(Devices *devices, bool is_eager);

typedef struct {
    guint trial;
    GpuSet gpus;     /* that were claimed */
    bool is_claim;   /* else it answers devices_recheck */
    bool is_granted; /* if not, the survey shows one of the GPUs as taken or lost */
    GArray *locks;   /* int: descriptors that keep the granted GPUs locked while a copy is open */
} Answer;

typedef struct {
    const Machine *machine;
    bool has_memory; /* `memory_free` and each Usage's `memory` were measured anew, together */
    GArray *usages;  /* Usage */
    GArray *answers; /* Answer */
} Survey;

/* Readable when there is a survey to take. */
int devices_fd(const Devices *devices);
/* The newest look, with every answer since the last call; or NULL. It lasts, and its locks stay
 * open, until devices_end_survey. */
const Survey *devices_take_survey(Devices *devices);
void devices_end_survey(Devices *devices);
/* How long NVML has been over one look, for it can hang when a GPU fails. */
double devices_stuck_s(const Devices *devices);
