/* Tells from a Python script's text which convention it keeps to. Private to spec/. */
#pragma once

#include "spec/space.h"

typedef struct {
    PassStyle pass;                             /* PASS_FLAGS when nothing shows */
    const char *sign;                           /* what shows it: "uses @hydra.main" */
    bool takes_checkpoint_dir, takes_json_file; /* Syne Tune's */
    bool needs_variables;                       /* it has no default for one of SageMaker's */
} Recognised;

/* `script` is a path, or NULL. */
Recognised recognise_script(const char *script);
