"""Radtune's ComfyUI node: applies the measured choice for each stage. Delete this folder to remove it."""

import os
import sys
from pathlib import Path

NODE_CLASS_MAPPINGS: dict[str, type] = {}

if "comfy.model_management" in sys.modules:  # Imported anywhere but in ComfyUI, this does nothing.
    if "RADTUNE_TRIAL_OWNER" not in os.environ:
        from .policy import apply_stored_policy

        apply_stored_policy(Path(__file__).parent)
    elif Path(__file__).with_name("trial").is_dir():
        from .trial.start import start_trial

        NODE_CLASS_MAPPINGS.update(
            start_trial(int(os.environ["RADTUNE_TRIAL_OWNER"]), Path(__file__).parents[2])
        )
