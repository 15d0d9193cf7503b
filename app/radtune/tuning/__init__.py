"""Measure the user's ComfyUI and choose its settings."""
