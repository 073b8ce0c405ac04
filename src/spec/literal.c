#include "spec/literal.h"

#include "base/json.h"
#include "spec/params.h"
#include "spec/render.h"

#include <jansson.h>
#include <string.h>

static void put_json(GString *out, const Node *node)
{
    if (node->kind == NODE_SCALAR) {
        Choice choice =
            node_is_blank(node) ? (Choice){.type = CHOICE_NULL} : params_choice_of(node);
        render_json_value(out, &(Param){.kind = PARAM_CONSTANT, .choices = &choice}, 0);
        return;
    }
    g_string_append_c(out, node->kind == NODE_MAP ? '{' : '[');
    for (guint i = 0; i < node_count(node); i++) {
        if (node->kind == NODE_MAP)
            json_put_key(out, node_at(node, i)->key->text);
        else
            json_next_item(out);
        put_json(out, node_at(node, i));
    }
    g_string_append_c(out, node->kind == NODE_MAP ? '}' : ']');
}

char *literal_json(const Node *node)
{
    GString *out = g_string_new(NULL);
    put_json(out, node);
    return g_string_free(out, FALSE);
}

bool literal_is_alike(const char *json, const char *text)
{
    json_auto_t *given = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    json_auto_t *ours = given ? json_loads(json, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    return json_equal(given, ours);
}

static void put_python_text(GString *out, const char *text)
{
    char quote = strchr(text, '\'') && !strchr(text, '"') ? '"' : '\'';
    g_string_append_c(out, quote);
    for (const char *at = text; *at; at++) {
        if (*at == quote || *at == '\\')
            g_string_append_printf(out, "\\%c", *at);
        else if (*at == '\n' || *at == '\t' || *at == '\r')
            g_string_append(out, *at == '\n' ? "\\n" : *at == '\t' ? "\\t" : "\\r");
        else if (g_ascii_iscntrl(*at))
            g_string_append_printf(out, "\\x%02x", *at);
        else
            g_string_append_c(out, *at);
    }
    g_string_append_c(out, quote);
}

const Spelling python_spelling = {"True", "False", "None", put_python_text, put_python_text};

void literal_respell(GString *out, const char *json, const Spelling *spelling)
{
    for (const char *at = json; *at;) {
        if (*at == '"') {
            json_error_t end;
            json_t *text = json_loads(at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
            g_assert(text);
            at += end.position;
            (*at == ':' ? spelling->put_key : spelling->put_text)(out, json_string_value(text));
            json_decref(text);
        } else if (strchr("tfn", *at)) {
            g_string_append(out, *at == 't'   ? spelling->yes
                                 : *at == 'f' ? spelling->no
                                              : spelling->null);
            at += strspn(at, G_CSET_a_2_z);
        } else {
            g_string_append_c(out, *at++);
        }
    }
}
