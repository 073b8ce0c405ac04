#include "spec/as_json.h"

#include "base/json.h"
#include "spec/document.h"
#include "spec/params.h"

static GString *put_json(GString *out, const Node *node)
{
    if (node->kind == NODE_SCALAR) {
        Choice value = params_choice_of(node);
        if (value.type == CHOICE_NULL || node_is_blank(node))
            return g_string_append(out, "null");
        if (value.type == CHOICE_BOOL)
            return g_string_append(out, value.number ? "true" : "false");
        value.type == CHOICE_NUMBER ? json_put_number(out, value.number)
                                    : json_put_text(out, node->text);
        return out;
    }
    g_string_append_c(out, node->kind == NODE_MAP ? '{' : '[');
    for (guint i = 0; i < node_count(node); i++) {
        if (node->kind == NODE_MAP)
            json_put_key(out, node_at(node, i)->key->text);
        else if (i > 0)
            g_string_append_c(out, ',');
        put_json(out, node_at(node, i));
    }
    return g_string_append_c(out, node->kind == NODE_MAP ? '}' : ']');
}

char *document_to_json(const Node *root)
{
    return g_string_free(put_json(g_string_new(NULL), root), FALSE);
}

char *yaml_as_json(const char *path, const char *text, GError **error)
{
    g_autoptr(Node) root = document_read(path, text, error);
    return root ? document_to_json(root) : NULL;
}
