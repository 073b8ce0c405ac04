/* A value that is a list or a map, as text. Private to spec/. */
#pragma once

#include "spec/node.h"

/* Unlike document_to_json it keeps 1.0 a float. The caller frees it. */
char *literal_json(const Node *node);

/* Whether `text` is JSON for the same value, apart from spaces and how its numbers are spelt. */
bool literal_is_alike(const char *json, const char *text);

typedef struct {
    const char *yes, *no, *null;
    void (*put_key)(GString *out, const char *text);
    void (*put_text)(GString *out, const char *text);
} Spelling;

extern const Spelling python_spelling;

/* Appends valid JSON in another language's spelling. Numbers keep their digits. */
void literal_respell(GString *out, const char *json, const Spelling *spelling);
