"""Runs a project's pytest suite. Several workers may share one run, each a process of its own."""
