"""One ComfyUI install: find it, inspect it, run it."""
