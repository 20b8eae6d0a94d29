"""Compiles the seeds to plans: plain data, resolved against real columns, that the macros render."""
