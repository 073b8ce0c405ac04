/* Writes JSON piece by piece. jansson alone will not do: it has one precision for a whole
 * document, and a number must keep exactly the digits that a trial was given. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void json_put_text(GString *out, const char *text);
/* NaN and the infinities, which JSON lacks, are null. */
void json_put_number(GString *out, double value);
/* `"key": `, after a comma unless the object has only just been opened. */
void json_put_key(GString *out, const char *key);
/* A key and its value. */
void json_put_text_at(GString *out, const char *key, const char *text);
void json_put_number_at(GString *out, const char *key, double value);
void json_put_bool_at(GString *out, const char *key, bool value);
/* A comma, unless the list has only just been opened. Returns `out`. */
GString *json_next_item(GString *out);
