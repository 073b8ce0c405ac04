/* AWS's XML as a tree. An element with children is an object, in which each child's name leads to
 * the array of all such children; any other element is its text. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The root element, or NULL if it is not XML. */
json_t *xml_read(const char *text, size_t size);
/* The text of the first child called `name`. NULL if there is none, or it is empty. */
const char *xml_text(const json_t *element, const char *name);
/* The first child called `name`, or NULL. */
json_t *xml_child(const json_t *element, const char *name);
/* The array of `item`s in the child called `name`, which is how EC2 writes a list; or NULL. */
json_t *xml_items(const json_t *element, const char *name);
/* Whether the first child called `name` has that text. */
bool xml_is(const json_t *element, const char *name, const char *text);
