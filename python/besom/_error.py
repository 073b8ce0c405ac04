"""The one exception of the package."""


class Error(Exception):
    """A mistake in a call, or a run that failed."""

    __module__ = "besom"
