"""Gets ComfyUI running on a Radeon and measures its way to the fastest right settings."""

__version__ = "0.1.0"
