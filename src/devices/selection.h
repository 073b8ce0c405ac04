/* Sets of GPUs as people and CUDA write them. No I/O. */
#pragma once

#include "base/error.h"
#include "devices/machine.h"

/* Reads "0-3,6", "2.1", UUIDs or their unique beginnings, or "all". A parent's number means all its
 * slices. An ERROR_MISTAKE names what there is. Hidden GPUs are refused, and left out of "all". */
bool machine_select_gpus(const Machine *machine, const char *text, GpuSet *set, GError **error);
/* "0-3,6". The caller frees it. */
char *machine_name_gpus(const Machine *machine, GpuSet set);

/* Whether the value (NULL if unset) leaves no GPU visible, whatever the machine has. */
bool selection_hides_all(const char *visible);
/* Sets each GPU's `is_hidden` as CUDA would read the value. */
void selection_hide(Machine *machine, const char *visible);
