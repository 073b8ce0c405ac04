/* What one look at a GPU showed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    ROLE_STRANGER,
    ROLE_TRIAL,      /* of a running trial */
    ROLE_LEFTOVER,   /* of a trial that has ended: the driver has yet to free its memory */
    ROLE_MPS_SERVER, /* this user's, through which trials may well be computing */
} Role;

/* A process that the driver lists. */
typedef struct {
    pid_t pid;
    gint64 bytes; /* negative if unknown */
    bool computes, draws;
    Role role;
    guint trial;      /* for ROLE_TRIAL and ROLE_LEFTOVER */
    const char *user; /* or NULL */
} Tenant;

typedef struct {
    const char *fault;  /* why it cannot be used, or NULL */
    gint64 total, free; /* 0 if it does not say, as with unified memory */
    gint64 held;        /* by processes, listed or not, all the while the list was being made */
    guint busy_percent;
    bool is_exclusive;
    GArray *tenants; /* Tenant; the receiver frees it */
} Sighting;
