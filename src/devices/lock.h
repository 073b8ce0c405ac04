/* Keeps two besoms, of any users, off one GPU. A lock is a listening socket in the abstract
 * namespace: it needs no shared folder, and it is gone when its last descriptor is closed. */
#pragma once

/* The lock's descriptor; or -1, with errno EADDRINUSE if it is held. It never waits. */
int lock_take(const char *uuid);
/* Who holds it, as "another besom, pid 7 (user)"; or NULL. The caller frees it. */
char *lock_holder(const char *uuid);
/* Drops the connections that others' calls of lock_holder have left waiting. */
void lock_drop_probes(int lock);
