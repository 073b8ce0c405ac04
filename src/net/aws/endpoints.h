/* Where AWS's services are, and what they are called. */
#pragma once

#include "net/aws.h"
#include "net/aws/profile.h"

enum { AWS_SERVICE_COUNT = AWS_IAM + 1 };

typedef struct {
    const char *title; /* for people */
    const char *id;    /* in AWS_ENDPOINT_URL_ID and the config file */
    const char *host;
    const char *name;    /* in signatures and permissions */
    const char *target;  /* of a JSON service */
    const char *version; /* of one that takes forms */
} AwsServiceNames;

extern const AwsServiceNames aws_services[AWS_SERVICE_COUNT];

typedef struct {
    char *url;          /* NULL if the partition lacks the service */
    const char *region; /* to sign for */
    char *origin;       /* the setting that gave `url`, or NULL if it is AWS's own */
} AwsEndpoint;

typedef struct {
    char *region;
    char *ca_pem; /* or NULL */
    AwsEndpoint of[AWS_SERVICE_COUNT];
} AwsEndpoints;

/* `region` may be NULL. */
AwsEndpoints *aws_endpoints_find(const AwsProfile *profile, const char *region, GError **error);
void aws_endpoints_free(AwsEndpoints *endpoints);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwsEndpoints, aws_endpoints_free)

/* The address of the bucket's own host, or NULL if its name goes in the path. The caller frees it.
 */
char *aws_endpoints_bucket_url(const AwsEndpoints *endpoints, const char *bucket);
