#!/bin/sh
# Radtune launcher, format 1. It starts ComfyUI, with or without Radtune installed.
# Extra arguments go on to ComfyUI.
cd "$(dirname "$0")" || exit 1

# ==== Radtune's settings: rewritten by Radtune ====
# This install runs on the processor.
set -- --cpu "$@"

# ==== Your settings: always kept, and they win over the ones above ====
# Put your flags in the line below, and your variables under it.
# If a flag clashes with one above, run set-up again: Radtune then drops its own.
set -- "$@"
# ==== End of your settings ====

exec "$PWD/venv/bin/python" main.py "$@"
# Radtune's record of its own lines: 1568a0f0 f994237f
