#pragma once

/* The CPUs that this process may use: its affinity, within its cgroup's quota. May be a fraction.
 */
double cpus_available(void);
