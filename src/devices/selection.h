/* Reads CUDA_VISIBLE_DEVICES. The rest of what selection.c does is declared in devices.h. */
#pragma once

#include "devices/machine.h"

/* Whether the value (NULL if unset) leaves no GPU visible, whatever the machine has. */
bool selection_hides_all(const char *visible);
/* Sets each GPU's `is_hidden` as CUDA would read the value. */
void selection_hide(Machine *machine, const char *visible);
