/* What Kubernetes' words mean for a trial. No I/O. */
#pragma once

#include "backends/kubernetes/api.h"

#define KUEUE_GATE "kueue.x-k8s.io/admission"

/* How a pod stands. It borrows from the object. */
typedef struct {
    bool is_bound;             /* to a node */
    bool has_started;          /* the trial's container, so there is a log */
    bool is_over;              /* that container will not run any more */
    bool holds_node;           /* some container may still run */
    double leaving_s;          /* the grace of its deletion; negative without one */
    bool has_lost_node;        /* Kubernetes has given up on hearing from it */
    const char *unschedulable; /* the scheduler's reason; or NULL */
    char *waiting;             /* for people, before it has started; or NULL */
    char *defect;              /* why no such pod seems able to start, with the fix; or NULL */
} PodState;

PodState pod_state_read(const json_t *pod, const char *container);
void pod_state_clear(PodState *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PodState, pod_state_clear)

/* For a pod that is over, or was deleted. The caller frees `detail`. */
Outcome pod_outcome(const json_t *pod, const char *container, bool is_deleted);

typedef struct {
    AnswerKind kind;
    bool is_fatal; /* no trial will fare better */
    char *reason;  /* the caller frees it */
} Refusal;

/* For a POST that failed. */
Refusal refusal_read(const ApiReply *reply);

/* The scheduler's reason, without its remarks on preemption. The caller frees it. */
char *scheduler_reason_brief(const char *message);
/* Whether that reason would hold even if every node were empty and well. */
bool scheduler_reason_is_lasting(const char *message);
