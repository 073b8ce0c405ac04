/* Asks NVIDIA's driver, through NVML, what GPUs there are and what is on them. */
#pragma once

#include "devices/machine.h"
#include "devices/sighting.h"

typedef struct Driver Driver;

/* Lists the GPUs that this process may open in `machine`. NULL if there is no driver; `remark` is
 * then set if there seems to be one that fails. */
Driver *driver_open(Machine *machine, char **remark);
void driver_free(Driver *driver);

/* Whether CUDA is sure to number the GPUs as their ids do. */
bool driver_has_plain_numbers(const Driver *driver);

/* Looks at the machine's gpus[index]. Every tenant is given as a stranger. It can hang. */
Sighting driver_look(const Driver *driver, guint index);
