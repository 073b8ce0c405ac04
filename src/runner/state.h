/* The runner's insides, shared by its files, and by nothing else. */
#pragma once

#include "control/control.h"
#include "runner/clashes.h"
#include "runner/janitor.h"
#include "runner/launcher.h"
#include "runner/runner.h"
#include "runner/suggester.h"
#include "store/writer.h"

struct Runner {
    RunSetup setup;
    Core *core;
    Suggester *suggester;
    StoreWriter *store;
    Launcher *launcher; /* for trials on this machine; else NULL, and there is `remote` */
    Backend *remote;
    Janitor *janitor;
    Control *control;
    Clashes *clashes;

    struct event_base *loop;
    GPtrArray *events;
    struct event *deadline;
    double deadline_s;
    double clock_offset_s; /* Unix less steady time, when the run was last stored */

    bool is_driver_silent, is_engine_down;
    bool is_mistaken; /* the back end has found fault with the experiment */
    bool is_acting, has_launched, has_told_of_rivals, has_told_of_curve, is_eager;
    bool may_have_containers;
    GpuSet lost;
    json_t *holdings; /* as the back end last described them; or NULL */
    char *note;       /* why it starts nothing, as stored */
    int signal;
    double signalled_s;
};

/* Gives the core an event, and carries out all that follows. */
void runner_handle(Runner *runner, Event event);
/* Carries out the actions that the core has queued. */
void runner_act(Runner *runner);
/* Before the first event. */
bool runner_restore(Runner *runner, GError **error);
/* After a change to the spec or to the GPUs. Trials on `evict` make way at once. */
void runner_resize(Runner *runner, GpuSet evict);
/* Stores the spec and the changes to GPUs as they now are. Returns the store's ticket for that. */
guint64 runner_store_changes(Runner *runner);
/* Returns the store's ticket for that and all before it. */
guint64 runner_store_note(Runner *runner);
void runner_notice(const Runner *runner, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* submitter.c. `setup` has hearing_listener, to which it adds what only a remote back end says. */
Backend *submitter_open(BackendSetup setup);
void submitter_start(const Runner *runner, const Action *start);

/* wishes.c. Each answers the request of its name. */
json_t *wishes_rerun(Runner *runner, const json_t *request, GError **error);
json_t *wishes_queue(Runner *runner, const json_t *request, GError **error);

/* hearing.c */
BackendListener hearing_listener(Runner *runner);

/* surveys.c */
/* For devices_fd; `data` is the Runner. */
void surveys_take_cb(evutil_socket_t fd, short what, void *data);
/* Notices a GPU driver that has stopped answering. */
void surveys_check_driver(Runner *runner);
