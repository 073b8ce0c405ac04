/* What is different for a tuner that is itself a SageMaker job. It has the job's role, its trials'
 * supplies were uploaded for it, its own instance is billed, and its disk may be lost. */
#pragma once

#include "base/error.h"

/* Makes the processes that this one starts such tuners. `supplies_uri` may be NULL. */
void aboard_declare(const char *supplies_uri);
bool aboard_is(void);
/* Or NULL. */
const char *aboard_supplies_uri(void);

/* S3 has all that was in the store at `steady_s`. */
void aboard_note_saved(const char *folder, double steady_s);
/* No job is sent before that is so of its record, or a later tuner would give its name and its
 * checkpoints to another point. Always true for other tuners. */
bool aboard_is_saved(const char *folder, double steady_s);

/* What the instances of the experiment's tuners cost, in this file of its folder. */
#define FARE_NAME "tuner-bill"

typedef struct {
    double earlier;            /* dollars, for those that have ended */
    double rate, since_unix_s; /* of the one that this process runs on; else 0 */
} Fare;

Fare fare_read(const char *folder);
bool fare_write(const char *folder, Fare fare, GError **error);

/* What the experiment has cost but for this job's instance, for which only SageMaker has the last
 * word. NAN until it is noted. */
void aboard_note_cost(const char *folder, double dollars);
double aboard_cost(const char *folder);
