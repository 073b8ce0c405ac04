/* The styles of `pass`: one parameter as words of a command. Private to spec/. */
#pragma once

#include "spec/space.h"

/* Whether the parameter is among those that are appended. */
bool arguments_include(const Param *param);
/* Adds no word, one or two. `value` is not NAN. */
void arguments_add(GStrvBuilder *words, const Param *param, double value);
