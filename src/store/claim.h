/* The sole right to drive an experiment, and how others see who has it.
 *
 * It rests on locks in the file `lock`, which the kernel drops however a process ends. Some cluster
 * file systems keep locks on each host apart, so the holder also leaves its name and a heartbeat.
 */
#pragma once

#include "base/error.h"

typedef struct Claim Claim;

enum { CLAIM_BEAT_S = 2 };

typedef struct {
    bool is_alive;
    bool is_here; /* it shares this kernel and mount, and so can share memory through a file */
    bool is_away; /* as store/away.h has it; `host` then names the place, and there is no `pid` */
    int pid;
    char host[65];
    char token[17];   /* names its control socket */
    double last_beat; /* Unix time, by its own clock */
    double ran_until; /* the same, up to which the stored run has been going; or 0 */
} Driver;

/* The tuner that drives the experiment, or last did. For one on a host with another date, the
 * first call listens for its heartbeat, which takes a few seconds. */
Driver claim_driver(const char *folder);

/* Fails for a copy of a folder that a tuner is driving. Both give their jobs the same names. */
bool claim_check_original(const char *folder, GError **error);

/* Fails when another tuner has it. */
Claim *claim_take(const char *folder, GError **error);
/* The same, for what is no run: claim_free puts the last tuner's name back, since its host is
 * where trials may be left. */
Claim *claim_borrow(const char *folder, GError **error);
void claim_free(Claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)

/* Waits up to `timeout_s` for the keepers of earlier tuners to finish; false if they have not. */
bool claim_await_keepers(Claim *claim, double timeout_s);
/* Whoever holds a copy of this descriptor is such a keeper to later tuners. */
int claim_presence_fd(const Claim *claim);

const char *claim_token(const Claim *claim);

/* Whether the previous driver ran on another host. */
bool claim_has_moved(const Claim *claim);
/* Call every CLAIM_BEAT_S, from any thread. `is_running` once this holder has stored the run's
 * time: from then on, the time up to each beat counts as spent, even after a crash. */
void claim_beat(const Claim *claim, bool is_running);
