"""Cases for the plan of a cluster, and the two that it is measured against."""
