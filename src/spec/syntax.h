/* Where libyaml cannot parse a file: what to mend, or else to tell its writer. Private to spec/. */
#pragma once

#include "spec/node.h"

#include <yaml.h>

/* JSON is YAML but for its surrogate pairs, which is how Python writes an emoji. This gives YAML's
 * escape for each, or with `keeps_places` a filler of its length, which a lone half gets too. Text
 * that is not a JSON object stays as it is. The caller frees it. */
char *syntax_respell_surrogates(const char *text, bool keeps_places);

/* `parser` has failed on `bytes`, which end with a NUL. */
void syntax_error(const yaml_parser_t *parser, const char *source, const char *bytes,
                  GError **error);
