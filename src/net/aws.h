/* Calls to AWS's services in one region: credentials, signing, pacing and retries.
 *
 * Callbacks come straight from the loop, never from within a function here. They may send, cancel
 * any call, or free the client. */
#pragma once

#include "base/error.h"

#include <event2/event.h>
#include <jansson.h>

typedef struct Aws Aws;
typedef struct AwsCall AwsCall;

/* What is NULL comes from the environment and the AWS CLI's files. */
typedef struct {
    const char *profile, *region;
    bool may_ask_instance; /* for credentials, from the metadata service of the machine it is on */
} AwsSettings;

/* Fails only for what needs no request: no region, no such profile, a wrong endpoint. */
Aws *aws_new(struct event_base *loop, const AwsSettings *settings, GError **error);
/* Every call must have been answered or cancelled. */
void aws_free(Aws *aws);
const char *aws_region(const Aws *aws);

typedef enum {
    AWS_SAGEMAKER,
    AWS_LOGS,
    AWS_QUOTAS,
    AWS_PRICING,
    AWS_S3,
    AWS_EC2,
    AWS_IAM,
} AwsService;

typedef enum {
    AWS_OK,
    AWS_REFUSED,    /* the service's own no; see `code` */
    AWS_DENIED,     /* a permission is missing, which `trouble` names */
    AWS_THROTTLED,  /* still, after several tries */
    AWS_LOGGED_OUT, /* the credentials are missing, wrong or expired, or the clock is wrong;
                     * later calls look for new ones */
    AWS_UNSURE,     /* the service is unwell or a reply was lost, so it may have acted */
} AwsVerdict;

/* It lasts for the callback. */
typedef struct {
    AwsVerdict verdict;
    const char *code, *message; /* the service's, such as "ResourceInUse"; or "" */
    const char *trouble;        /* NULL for AWS_OK, else one line for people, with any fix */
    json_t *json;               /* for AWS_OK; XML is as aws/xml.h has it */
    const char *body;           /* followed by a 0; empty unless AWS_OK */
    size_t size;
    bool follows_lost_reply; /* an earlier try may have been acted on */
} AwsReply;

typedef void AwsDone(void *data, const AwsReply *reply);

/* Each of these sets `*call`, which must be NULL, and makes it NULL again before `done`. A call is
 * tried a few times, so it must be harmless when repeated. Once any try may have been acted on, no
 * verdict follows but AWS_OK, AWS_REFUSED or AWS_UNSURE.
 *
 * Calls of one operation are sent in order, a few at a time; those on one S3 object, one by one.
 * What cannot be sent at all is AWS_REFUSED, with the code "InvalidURI" or, for prices in a
 * partition that publishes none, "NoEndpoint". */

/* An operation of a JSON service, such as "StopTrainingJob". Takes over `input`. */
void aws_ask(Aws *aws, AwsCall **call, AwsService service, const char *operation, json_t *input,
             AwsDone *done, void *data);

/* An operation of EC2 or IAM. Takes over `input`, which is as boto3 takes it, though nothing is
 * turned into base64. Of EC2's listings, `json` has the items of all pages. */
void aws_query(Aws *aws, AwsCall **call, AwsService service, const char *operation, json_t *input,
               AwsDone *done, void *data);

/* Whether a code of EC2's means that it has no such machines now. Though its status is 500, that is
 * AWS_REFUSED. */
bool aws_is_stock_out(const char *code);
/* The highest on-demand price of an item of GetProducts, in dollars; or NAN. */
double aws_hourly_price(const json_t *product);

/* `uri` is s3://BUCKET/KEY, with nothing escaped. */
void s3_put(Aws *aws, AwsCall **call, const char *uri, GBytes *content, AwsDone *done, void *data);
void s3_get(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data);
void s3_delete(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data);
/* All pages. `json` is an array of {"uri", "size", "etag"} for what begins with `uri`. */
void s3_list(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data);

/* `done` is not called. Accepts a NULL `*call`. */
void aws_cancel(AwsCall **call);
