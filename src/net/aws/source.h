/* Which of the places that may hold credentials is to be asked, in the order of AWS's own tools. */
#pragma once

#include "net/aws.h"

typedef enum { SOURCE_KEYS, SOURCE_PROGRAM, SOURCE_CONTAINER, SOURCE_INSTANCE } AwsSourceKind;

typedef struct {
    AwsSourceKind kind;
    char *title; /* such as "profile 'lab'" */
    char *fix;   /* for when what it gives is missing, wrong or expired */

    json_t *keys;    /* SOURCE_KEYS: as a credential_process would print them */
    GStrv argv;      /* SOURCE_PROGRAM */
    GStrv variables; /* as for an errand, or NULL */
    bool is_cli;
    char *url, *path;    /* SOURCE_CONTAINER; SOURCE_INSTANCE has only `url` */
    char *authorization; /* or NULL */
} AwsSource;

/* Reads the environment and the files afresh. `settings->region` must be set. */
AwsSource *aws_source_choose(const AwsSettings *settings, GError **error);
void aws_source_free(AwsSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwsSource, aws_source_free)
