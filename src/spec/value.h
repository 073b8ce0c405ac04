/* Reads one node as a value of some type, or says what was expected there. Private to spec/. */
#pragma once

#include "spec/node.h"

/* "expected <what>, but got <the node>". Always false. */
#define fail_expected(error, node, what) (value_error_expected(error, node, what), false)
void value_error_expected(GError **error, const Node *node, const char *what);

/* Whether `node` is a scalar that spells `word`, in any letter case. */
bool value_is(const Node *node, const char *word);
/* Whether all of `text` is a finite decimal number: no hex, no inf, no spaces. */
bool value_parse_number(const char *text, double *number);
/* Whether a number's text has a point or an exponent. */
bool value_looks_float(const char *text);

bool value_number(const Node *node, double *number, GError **error);
bool value_whole(const Node *node, guint64 least, guint64 most, guint64 *whole, GError **error);
bool value_count(const Node *node, guint least, guint most, guint *count, GError **error);
bool value_bool(const Node *node, bool *truth, GError **error);
/* 90, 1.5s, 500ms, 30m, 2h, 1h30m, 1d. */
bool value_duration(const Node *node, double *seconds, GError **error);
/* A duration above 0. */
bool value_time_limit(const Node *node, double *seconds, GError **error);
/* One line of text that is not empty and has no spaces at its ends. */
bool value_name(const Node *node, GError **error);
/* The index of the node's word in `known`, which ends with NULL; or -1. */
int value_keyword(const Node *node, const char *const *known, GError **error);

/* "unknown key", with the nearest of `known`, or else all of them. */
#define fail_unknown_key(error, key, known) (value_error_unknown_key(error, key, known), false)
void value_error_unknown_key(GError **error, const Node *key, const char *const *known);
