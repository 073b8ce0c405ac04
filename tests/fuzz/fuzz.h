/* A target gives one input to some of besom's parsers, and aborts if they misbehave. It opens no
 * socket and starts no process, and its files are in the current folder, which is its own. */
#pragma once

#include "base/error.h"

enum { INPUT_BYTES_MAX = 8192 };

/* A NUL follows the `size` bytes, so they may also be read as text. */
typedef void Target(const char *input, size_t size);

Target fuzz_ranges, fuzz_expressions, fuzz_experiments, fuzz_metrics, fuzz_events, fuzz_clusters,
    fuzz_requests, fuzz_replies, fuzz_host;

/* Parsers that share a target. The first line of an input names one, which gets the rest. */
typedef struct {
    const char *name;
    Target *run;
} Parser;

/* `parsers` ends with a NULL name. False if none of them is named. */
bool fuzz_dispatch(const Parser *parsers, const char *input, size_t size);

/* Aborts with the condition and a message, as printf makes it. */
#define require(condition, ...) ((condition) ? (void)0 : fuzz_fail(#condition, __VA_ARGS__))
_Noreturn void fuzz_fail(const char *condition, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A call either works or says why not, in text that is safe to print. Clears the error, and returns
 * `worked`. */
bool require_reason(bool worked, GError **error);
/* Whether the input is a seed as it was written, and so is held to more. */
extern bool fuzz_is_seed;
/* A seed must be accepted, or it would lead nowhere. */
void fuzz_note_refusal(const char *message);
void require_json(const char *text);
void require_same(const char *expected, const char *got);

/* The size of the next piece when `size` bytes are left, for feeding an input bit by bit. */
size_t fuzz_piece(GRand *random, size_t size);
/* The same for the same input. */
GRand *fuzz_random(const char *input, size_t size);
void fuzz_write(const char *path, const char *bytes, size_t size);
/* Writes each part that follows a line "==> NAME" to that file, and returns the text before them.
 * Those of `names`, which ends with NULL, that have no part are removed. The caller frees it. */
char *fuzz_unpack(const char *input, const char *const *names);

/* Defines what is called in place of `name`, which meson.build must list. */
#define REPLACE(type, name, ...)                                                                   \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name(__VA_ARGS__)
