/* Keeps AWS credentials fresh, without blocking and with one refresh at a time. */
#pragma once

#include "net/aws.h"

typedef struct AwsCredentials AwsCredentials;

typedef struct {
    char *id, *secret;
    char *token;       /* or NULL */
    double expiry_s;   /* by the Unix clock; infinite if unknown */
    char *title, *fix; /* of their source */
} AwsKeys;

AwsKeys *aws_keys_ref(AwsKeys *keys);
/* Accepts NULL. */
void aws_keys_unref(AwsKeys *keys);

/* `settings->region` must be set. `wake` is made active when a refresh ends. */
AwsCredentials *aws_credentials_new(struct event_base *loop, const AwsSettings *settings,
                                    struct event *wake);
void aws_credentials_free(AwsCredentials *credentials);

/* The keys to sign with now; it starts any refresh that is due. Without keys, `*trouble` is why,
 * or is NULL if they are worth waiting for. Both last until the next call or turn of the loop. */
AwsKeys *aws_credentials_get(AwsCredentials *credentials, const char **trouble);

/* What a service made of `keys`. After a rejection their source is asked again. */
void aws_credentials_note(AwsCredentials *credentials, const AwsKeys *keys, bool are_accepted);
