"""Plan, apply, undo: the only layer that alters an install."""
