/* What a protocol (json.c, query.c, s3.c) hands to the client, which signs, paces and retries it.
 */
#pragma once

#include "net/aws/endpoints.h"
#include "net/http.h"

typedef struct AwsRequest AwsRequest;

typedef enum {
    READING_DONE,
    READING_MORE,    /* the request has been changed to ask for the next page */
    READING_GARBLED, /* which counts as a lost reply */
} AwsReading;

/* It owns all that is not const. */
struct AwsRequest {
    AwsService service;
    char *operation; /* as permissions name it */
    char *object;    /* the S3 URI that it is about, or NULL */
    char *url;       /* NULL is the service's endpoint */
    const char *method, *content_type;
    char *path;
    char *header; /* that its protocol needs, or NULL */
    GBytes *body;
    double timeout_s, stall_s; /* as for HttpRequest */
    size_t reply_bytes_max;
    /* Turns a 2xx reply into `result`. May be NULL. */
    AwsReading (*read)(AwsRequest *request, const HttpReply *reply);
    json_t *result;

    /* If set, it is refused with these and never sent. */
    const char *mistake_code;
    char *mistake;
};

/* Takes over what `request` owns. */
void aws_send(Aws *aws, AwsCall **call, const AwsRequest *request, AwsDone *done, void *data);
const AwsEndpoints *aws_endpoints(const Aws *aws);
