"""Read and write comfyui-user.bat and comfyui-user.sh."""
