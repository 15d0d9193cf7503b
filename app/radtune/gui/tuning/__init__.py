"""The tuning page and its parts."""
