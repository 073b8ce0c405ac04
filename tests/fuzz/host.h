/* The parsers of the target `host`. */
#pragma once

#include "fuzz.h"

Target try_call, try_completion, try_lessons, try_scaler;
