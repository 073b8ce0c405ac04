/* Kubernetes' way of writing amounts. */
#pragma once

/* "500m" is 0.5, "2Ki" is 2048, and NULL is 0. */
double quantity_read(const char *text);
