/* The experiment file as editors and shells see it, from the tables that check it. */
#pragma once

#include <jansson.h>

/* A JSON Schema, of draft 7. It knows each value's form, but not how values bear on each other. */
json_t *spec_schema(void);

/* The keywords that a SpecFlag of this name takes, up to a NULL; or NULL. */
const char *const *spec_flag_words(const char *flag);
