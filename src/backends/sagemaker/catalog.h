/* What the experiment's instance types have and cost, from `price_per_hour` and the Pricing API. */
#pragma once

#include "net/aws.h"
#include "spec/needs.h"

/* For one instance. What is not known is NAN. */
typedef struct {
    double rate; /* dollars a second, on demand */
    double cpus, memory, gpus;
} Product;

typedef struct Catalog Catalog;

/* Calls `done` from the loop when all is read that can be. */
Catalog *catalog_new(const Spec *spec, Aws *aws, void (*done)(void *data), void *data);
void catalog_free(Catalog *catalog);
/* Goes on with a reading that ended for want of valid credentials. */
void catalog_on_logged_in(Catalog *catalog);

bool catalog_is_read(const Catalog *catalog);
/* By the type's place in `instance_type`. */
const Product *catalog_product(const Catalog *catalog, guint type);
/* Fails when some type has no price. */
bool catalog_check_prices(const Catalog *catalog, GError **error);
/* What a job of that type lacks of `needs`, as a phrase; or NULL. The caller frees it. */
char *catalog_find_lack(const Catalog *catalog, guint type, const Needs *needs);
