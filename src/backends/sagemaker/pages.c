#include "backends/sagemaker/pages.h"

#include "base/fields.h"

static void ask(Pages *pages);

static void page_cb(void *data, const AwsReply *reply)
{
    Pages *pages = data;
    const Listed *listed = pages->listed;
    const json_t *items = field(reply->json, listed->items_key);
    for (size_t i = 0; i < json_array_size(items); i++)
        listed->on_item(pages->data, json_array_get(items, i));
    const char *token = field_text(reply->json, "NextToken");
    if (token && ++pages->n_pages != listed->pages_max) {
        json_object_set_new(pages->input, "NextToken", json_string(token));
        ask(pages);
    } else {
        pages_cancel(pages);
        listed->done(pages->data, reply);
    }
}

static void ask(Pages *pages)
{
    aws_ask(pages->aws, &pages->call, pages->listed->service, pages->listed->operation,
            json_copy(pages->input), page_cb, pages);
}

void pages_begin(Pages *pages, Aws *aws, const Listed *listed, json_t *input, void *data)
{
    *pages = (Pages){aws, listed, input, .data = data};
    ask(pages);
}

void pages_cancel(Pages *pages)
{
    aws_cancel(&pages->call);
    json_decref(g_steal_pointer(&pages->input));
}
