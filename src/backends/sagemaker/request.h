/* What a job is made of: its place in S3, its script, and the request that creates it. */
#pragma once

#include "backends/sagemaker/sagemaker.h"

/* The names of what is uploaded, within its channel. */
#define REQUEST_SCRIPT_NAME "job.sh"
#define REQUEST_CODE_NAME "code.tar.gz"
#define REQUEST_ENV_NAME "env.sh"

/* A job's script prints these round its command's output, after "[" and the job's name. */
#define REQUEST_BEGINS " begins]"
#define REQUEST_ENDS " ends with "

/* "s3://bucket/runs/besom-3fa85f64c2/" and then the rest. The caller frees it. */
char *request_uri(const Spec *spec, const char *prefix, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* What the experiment's jobs all have, with no program and no channel. */
json_t *request_base(const Spec *spec, const char *prefix, const char *name);
/* It will be at SAGEMAKER_CHANNELS_DIR/`name`. */
void request_add_channel(json_t *request, const char *name, const char *uri);

typedef struct {
    const char *instance_type;
    bool keeps_warm;
    const char *script_uri, *supplies_uri; /* of folders; the second is NULL without supplies */
} Placement;

json_t *request_for_trial(const EngineSetup *setup, const Job *job, const Placement *placement,
                          const char *region);
/* The caller frees it. */
char *request_script(const Job *job, const Spec *spec);
/* The files that script mode needs among the code, as code_pack_with takes them. */
const char *const *request_script_mode_files(void);
