"""Runs one case, or a share of a pytest suite, in one environment, for `dslcheck verify`.

This package is embedded in the binary and started in a child process that sees only the
environment under test, so it may use nothing but the standard library, and what the code under
test has imported itself.
"""
