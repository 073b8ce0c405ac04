/* AWS's XML as a tree. An element with children is an object, in which each child's name leads to
 * the array of all such children; any other element is its text. */
#pragma once

#include <jansson.h>

/* The root element, or NULL if it is not XML. */
json_t *xml_read(const char *text, size_t size);
/* The text of the first child called `name`. NULL if there is none, or it is empty. */
const char *xml_text(const json_t *element, const char *name);
/* The first child called `name`, or NULL. */
json_t *xml_child(const json_t *element, const char *name);
