"""Stopping rules beside other tuners', on recorded learning curves."""
