/* One profile of the AWS CLI's two files, as they are now. */
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef struct {
    char *name;
    bool is_chosen; /* in besom's settings, which puts it before the environment's keys */
    char *config_path, *credentials_path;
    /* Objects of texts, and of objects for nested sections. Each may be NULL. */
    json_t *config, *credentials, *services;
} AwsProfile;

/* `chosen` may be NULL. Only the default profile need not exist. */
AwsProfile *aws_profile_read(const char *chosen, GError **error);
void aws_profile_free(AwsProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwsProfile, aws_profile_free)

/* These give NULL for what is absent or empty. */
const char *aws_variable(const char *name);
/* From either file. */
const char *aws_profile_text(const AwsProfile *profile, const char *key);
/* The environment's `variable`, or else the profile's `key`. */
const char *aws_profile_setting(const AwsProfile *profile, const char *variable, const char *key);

bool aws_is_true(const char *setting);
/* With a leading ~ expanded. The caller frees it. */
char *aws_path(const char *path);
