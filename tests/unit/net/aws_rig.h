/* An AWS client before a loopback server that answers as it is told, in an empty home folder. */
#pragma once

#include "net/aws.h"

typedef struct {
    bool is_put;
    char *path, *body;
    json_t *headers; /* by lower-case name */
} Seen;

typedef struct {
    struct event_base *loop;
    struct evhttp *server;
    char *home, *url;
    Aws *aws;        /* made at the first call, unless the test has made it */
    GQueue script;   /* what is left of it. After it comes 200 and {}. */
    GPtrArray *seen; /* of Seen */
    bool is_holding; /* requests are kept in `held`, unanswered */
    GQueue held;

    AwsCall *call;
    int answers;
    /* Of the last one. */
    AwsVerdict verdict;
    char *code, *message, *trouble;
    json_t *json;
} Rig;

enum { HANG_UP = 0 }; /* as a status */

/* The environment has keys with the id ENV, a region, and the server as every address. */
void rig_add(const char *path, void (*test)(Rig *rig));
int rig_run(void);

void rig_script(Rig *rig, int status, const char *body);
void rig_script_header(Rig *rig, int status, const char *header, const char *value,
                       const char *body);
void rig_script_error(Rig *rig, int status, const char *code, const char *message);
void rig_release(Rig *rig);
/* An executable file in the home folder, whose bin/ is first on PATH. */
void rig_write(Rig *rig, const char *name, const char *text);
char *rig_read(Rig *rig, const char *name);

/* In place of any client that it had. */
void rig_connect(Rig *rig, AwsSettings settings);
Aws *rig_aws(Rig *rig);
void rig_note(void *data, const AwsReply *reply); /* `data` is the rig */
AwsVerdict rig_wait(Rig *rig);
/* SageMaker's CreateTrainingJob, to its end. */
AwsVerdict rig_ask(Rig *rig);

/* A negative `index` counts from the end. */
const Seen *rig_seen(const Rig *rig, int index);
const char *rig_header(const Rig *rig, int index, const char *name);

#define RUN_UNTIL(rig, condition)                                                                  \
    while (!(condition))                                                                           \
    event_base_loop((rig)->loop, EVLOOP_ONCE)

#define assert_has(text, part)                                                                     \
    g_assert_cmpstr((text) && strstr(text, part) ? (part) : (text), ==, part)
