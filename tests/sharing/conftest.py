"""These tests use the cast of clients."""

from cast import cast  # noqa: F401
