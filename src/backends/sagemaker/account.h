/* The quotas that bear on the experiment's instance types, kept up to date from Service Quotas and
 * from a watch on other people's jobs. */
#pragma once

#include "backends/remote/engine.h"
#include "backends/sagemaker/quota.h"
#include "net/aws.h"

typedef struct Account Account;

Account *account_new(const EngineSetup *setup, Aws *aws);
void account_free(Account *account);

/* Whether the first reading is over, whatever came of it. */
bool account_is_read(const Account *account);
/* By the type's place in `instance_type`. The one after the last is that over all types. */
Quota *account_quota(Account *account, guint type);
/* The most instances of the type that may be kept warm; INFINITY while that is not known. */
double *account_pools_max(Account *account, guint type);
/* A refusal suggests that other people's use has changed. */
void account_look_soon(Account *account);

/* For a listing of the jobs that were made since about that time, which is SageMaker's. */
json_t *job_listing_input(double since_unix_s);
