"""One module for each command, named after it.

A module's docstring is its help. Its `main` takes groups of settings, found by annotation, and
returns an exit code. Heavy imports go inside `main`, to keep `--help` quick.
"""
