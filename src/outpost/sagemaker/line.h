/* Blocking calls to AWS about one experiment, for both the user's machine and the tuner's job.
 * Private to this folder. Paths are within the experiment's place in S3. */
#pragma once

#include "backends/sagemaker/sagemaker.h"
#include "store/reader.h"

/* The experiment's folder, as far as others need it. The next job begins from it. */
#define LINE_FOLDER "tuner/folder/"
/* From the job, written after the files that it speaks of:
 *
 *     job, heard      its name, and when it wrote this
 *     has_begun       whether the tuner listens, or is past that
 *     store           the checksum of results.db
 *     cost            without this job's own instance; absent if it is not known
 *     has_jobs        whether anything of the experiment may be left
 *     capacity        the tuner's reply to that request
 *     answer          {id, and reply or else code and error}
 *     status, reason  once the tuner has ended */
#define LINE_NEWS "tuner/news.json"
/* To the job: {id, job, request}. */
#define LINE_REQUEST "tuner/request.json"

/* The job's channels. The first has the build, and orders: {name, job, region, rate, supplies}. */
#define KIT_CHANNEL "besom"
#define FOLDER_CHANNEL "besom-folder"
#define ORDERS_NAME "orders.json"

typedef struct {
    const Spec *spec;
    char *prefix;
    struct event_base *loop;
    Aws *aws;
    AwsCall *call;

    /* Of the latest reply. */
    AwsVerdict verdict;
    bool follows_lost_reply;
    char *code, *trouble;
    json_t *json;
    GBytes *body;
} Line;

/* `region` is NULL for the user's. */
Line *line_open(const Experiment *experiment, const char *region, GError **error);
void line_close(Line *line);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Line, line_close)

/* For calls that others make: an AwsDone whose `data` is the line, and the wait for it. */
void line_hear(void *data, const AwsReply *reply);
bool line_wait(Line *line, GError **error);

/* An operation of SageMaker's. Takes over `input`. */
bool line_ask(Line *line, const char *operation, json_t *input, GError **error);
/* Sets `*job` to a new reference, or to NULL if there is no such job. */
bool line_describe(Line *line, const char *name, json_t **job, GError **error);

/* The caller frees it. */
char *line_uri(const Line *line, const char *path);
bool line_put(Line *line, const char *path, GBytes *content, GError **error);
bool line_put_json(Line *line, const char *path, const json_t *json, GError **error);
/* As line_describe. What is about another job than `job` counts as absent. */
bool line_get_json(Line *line, const char *path, const char *job, json_t **json, GError **error);
/* Removes all that begins with `path`. */
bool line_remove(Line *line, const char *path, GError **error);

/* Between `folder`/`name` and LINE_FOLDER. A file that is not there is no error. */
bool line_push(Line *line, const char *folder, const char *name, GError **error);
bool line_pull(Line *line, const char *folder, const char *name, GError **error);
/* Pulls the logs that begin with `start` and whose size differs. */
bool line_pull_logs(Line *line, const char *folder, const char *start, GError **error);
/* Calls line_push for each log whose size is not the one in `sizes`, which it keeps up to date.
 * With no `line`, it only does the latter. */
bool line_push_logs(Line *line, const char *folder, json_t *sizes, GError **error);
