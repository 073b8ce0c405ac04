/* Whether all the processes of a trial would fit on a cluster's nodes, beside those of the
 * experiment's other trials. Ray reserves only a job's entry point, so without this the main
 * processes could take all the room that their workers need. It does no I/O. */
#pragma once

#include "spec/needs.h"

#include <jansson.h>

enum { ROOM_GPUS = POOLS_MAX, ROOM_KINDS };

/* What a node has, or a process takes: the pools, and then GPUs. */
typedef struct {
    Amount of[ROOM_KINDS];
} Room;

/* What Ray is asked for: `count` processes of each bundle, the main one first. */
typedef struct {
    guint n_bundles;
    struct {
        guint count;
        Room each;
    } bundles[BUNDLES_MAX];
    char *node; /* where the main process runs, once that is known */
} Claim;

typedef struct Ledger Ledger;

Ledger *ledger_new(const Resources *resources);
void ledger_free(Ledger *ledger);
/* Some node that may yet come has the resource of that name. */
void ledger_expect(Ledger *ledger, const char *name);
/* The nodes that are alive, as /api/v0/nodes lists them. Returns whether they have changed. */
bool ledger_set_nodes(Ledger *ledger, const json_t *nodes);

/* It always asks for something, since Ray puts a job that does not on the head. A custom resource
 * is left out unless a node has it, or is expected to. */
Claim ledger_claim(const Ledger *ledger, const Needs *needs);

/* NULL if it would fit on the nodes, were they empty. Else why not, which the caller frees.
 * `counts_lost`: also on those that have left since this began, and may come back. */
char *ledger_explain_misfit(const Ledger *ledger, const Claim *claim, bool counts_lost);

/* Whether it fits beside the `live` claims. If so, `selector` is NULL where the main process may go
 * on any node, else a label selector for those on which it leaves room for its workers. */
bool ledger_admits(const Ledger *ledger, const GPtrArray *live, const Claim *claim,
                   char **selector);

/* Whether any node of such a selector is still alive. */
bool ledger_can_serve(const Ledger *ledger, const char *selector);

/* "3 CPUs and 1 GPU", for its main process or for all. The caller frees it. */
char *ledger_describe(const Ledger *ledger, const Claim *claim, bool with_workers);
/* {"CPU": 1, "GPU": 0.5}, by Ray's names and without zeros. */
json_t *ledger_to_json(const Ledger *ledger, const Room *room);
/* [[COUNT, RESOURCES], ...], the main process first. */
json_t *ledger_claim_to_json(const Ledger *ledger, const Claim *claim);
