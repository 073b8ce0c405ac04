"""One module a part. Each has `measure(lab)`, which yields rows, and is listed in `__main__`."""
