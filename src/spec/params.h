/* Reads the `parameters` key into a space. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/shape.h"
#include "spec/space.h"

/* By PassStyle; the last is NULL. */
extern const char *const params_pass_names[];
/* The keys of a parameter that is written as a map. */
extern const Member params_long_form[];

enum { PARAMS_MAX = 256 };
enum { LONG_FORM_KINDS = 6 }; /* the long form has just one of its first so many keys */

/* The parameters are in the order of the map's items. Clear the space even when this fails. */
bool params_read(Space *space, const Node *map, const Node *experiment, GError **error);
bool params_read_groups(Space *space, const Node *list, GError **error);
void params_clear(Space *space);

/* Whether `key` is spelt as a parameter may be. `what` it would name goes into the message. */
bool params_check_name(const Node *key, const char *what, GError **error);

bool params_read_pass(const Node *node, PassStyle *pass, GError **error);
/* One of the parameter's values, as in a point. `what` it is goes into the message. */
bool params_read_value(const Param *param, const Node *node, const char *what, double *value,
                       GError **error);

/* The index of the parameter that the scalar `name` names, or -1. */
int params_find(const Space *space, const Node *name, GError **error);
/* A scalar, with the type that it has in JSON. The result borrows the node's text. */
Choice params_choice_of(const Node *node);
