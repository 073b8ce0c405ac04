/* Finds {name} in the words of a command. Private to spec/. */
#pragma once

#include "spec/spec.h"

typedef enum {
    BUILTIN_TRIAL,
    BUILTIN_TRIAL_DIR,
    BUILTIN_CHECKPOINT_DIR,
    BUILTIN_SEED,
    BUILTIN_CONFIG,
    BUILTIN_PARAMS_JSON,
    BUILTIN_ARGS, /* only as a whole word */
    BUILTIN_NONE
} Builtin;
/* Their names, in that order; the last is NULL. Those from `seed` on may also name a parameter,
 * which then wins. */
extern const char *const placeholder_builtins[];

/* A name in braces. With no `param` and no `builtin` it is not ours, and stays as it is. */
typedef struct {
    const char *start, *end; /* its '{', and just past its '}' */
    const Param *param;
    Builtin builtin;
} Placeholder;

/* How many bytes at the start of `text` could name a parameter. */
size_t placeholder_name_length(const char *text);

/* Steps to the next name in braces in `word` that is not a shell's ${NAME}. Start with `found`
 * zeroed. */
bool placeholder_next(const Space *space, const char *word, Placeholder *found);
/* Whether a word of the command holds it. */
bool placeholder_is_used(const Spec *spec, Builtin builtin);
