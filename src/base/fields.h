/* Reading others' JSON, in which any field may be absent. A path is keys joined by dots. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

json_t *field(const json_t *object, const char *path);
/* NULL unless it is text, and not empty. */
const char *field_text(const json_t *object, const char *path);
const char *field_text_or(const json_t *object, const char *path, const char *otherwise);
bool field_is(const json_t *object, const char *path, const char *text);
/* The first item of `list` whose `key` is `text`. */
json_t *field_find(const json_t *list, const char *key, const char *text);

/* What `object` has at `key`, after putting an empty one there if need be. */
json_t *field_map(json_t *object, const char *key);
json_t *field_list(json_t *object, const char *key);

/* A new string, in which bytes that are not UTF-8 become U+FFFD. */
json_t *field_valid_text(const char *text);
/* A new number; or null for NaN and the infinities. */
json_t *field_number(double number);
/* As the body of a request. */
GBytes *field_to_bytes(const json_t *json);
