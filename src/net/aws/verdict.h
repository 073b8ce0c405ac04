/* What a failed try means, and how to tell people. */
#pragma once

#include "net/aws/calls.h"
#include "net/aws/credentials.h"

typedef struct {
    AwsVerdict verdict;
    char *code, *message, *trouble; /* none is NULL, and none holds a secret */
} AwsFailure;

/* `reply` is no success, or is one that cannot be read. `keys` signed the request. */
AwsFailure aws_judge(const AwsRequest *request, const HttpReply *reply, const AwsKeys *keys,
                     const char *region);
void aws_failure_clear(AwsFailure *failure);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AwsFailure, aws_failure_clear)
