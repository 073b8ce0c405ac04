/* Finds the control groups that limit this process, in either version of the interface. */
#pragma once

/* The folders of this process's group and of each one above it: in the unified hierarchy, and in
 * the old one of `controller`. Some may not exist. Free them with g_strfreev. */
char **cgroup_folders(const char *controller);

/* The `index`th number, from 0, in a file; NAN if there is none, as for "max". */
double cgroup_number(const char *folder, const char *file, unsigned index);
