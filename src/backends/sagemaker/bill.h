/* What the experiment's finished jobs and their pools were billed for, in the file `bill` of its
 * folder. That only saves asking again: a job that is missing from it is described anew. */
#pragma once

#include "spec/spec.h"

#define BILL_NAME "bill"

typedef struct Bill Bill;

Bill *bill_open(const Spec *spec, const char *folder);
void bill_free(Bill *bill);

bool bill_has(const Bill *bill, const char *job);
/* `type` is a place in `instance_type`. Does nothing for a job that it has. */
void bill_add(Bill *bill, const char *job, guint type, double instance_s);
double bill_instance_s(const Bill *bill, guint type);
