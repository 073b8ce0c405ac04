"""The programs that bench/parts/dashboard.py runs."""
