"""What runs only while Radtune measures. None of it is installed into ComfyUI."""
