#include "devices/cpus.h"

#include "devices/cgroup.h"

#include <glib.h>
#include <math.h>
#include <sched.h>

enum { CPU_SETS = 8 }; /* of 1,024 CPUs each: the kernel refuses a mask narrower than its own */

double cpus_available(void)
{
    cpu_set_t sets[CPU_SETS];
    double cpus = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;

    g_auto(GStrv) folders = cgroup_folders("cpu");
    for (char **at = folders; *at; at++) {
        cpus = fmin(cpus, cgroup_number(*at, "cpu.max", 0) / cgroup_number(*at, "cpu.max", 1));
        cpus = fmin(cpus, cgroup_number(*at, "cpu.cfs_quota_us", 0) /
                              cgroup_number(*at, "cpu.cfs_period_us", 0));
    }
    return cpus;
}
