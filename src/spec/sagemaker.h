/* What SageMaker would refuse, caught where the place in the file is known. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

void sagemaker_set_defaults(BackendSpec *backend);
/* `node` is the value of `backend`. */
bool sagemaker_check(const Spec *spec, const Node *node, GError **error);
