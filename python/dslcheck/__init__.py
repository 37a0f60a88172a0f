"""The Python side of dslcheck."""
