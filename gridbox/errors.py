"""The failures that a user can act on, and how they are worded on the command line and the page."""

USER_ERRORS = (OSError, ValueError, FloatingPointError, ModuleNotFoundError)


def explain(error: BaseException) -> str:
    """Return the file and the cause, without Python's `[Errno 2]`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def explain_with_advice(error: BaseException) -> str:
    """Add the error's notes, whose advice takes a terminal to follow."""
    notes = getattr(error, "__notes__", [])
    return " ".join([f"{explain(error).rstrip('.')}.", *notes]) if notes else explain(error)
