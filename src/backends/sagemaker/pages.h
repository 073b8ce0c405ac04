/* Follows NextToken through one of AWS's listings, also past pages that are empty. */
#pragma once

#include "net/aws.h"

typedef struct {
    AwsService service;
    const char *operation;
    const char *items_key;
    guint pages_max; /* 0 for all */
    void (*on_item)(void *data, const json_t *item);
    /* With the last page's reply, or the first that is not AWS_OK. */
    AwsDone *done;
} Listed;

/* Starts as zeros. */
typedef struct {
    Aws *aws;
    const Listed *listed;
    json_t *input; /* NULL unless a listing is under way */
    AwsCall *call;
    guint n_pages;
    void *data;
} Pages;

/* Takes over `input`. `listed` must outlast the listing. */
void pages_begin(Pages *pages, Aws *aws, const Listed *listed, json_t *input, void *data);
/* `done` is not called. Harmless when none is under way. */
void pages_cancel(Pages *pages);
