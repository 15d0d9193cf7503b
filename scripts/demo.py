"""Set up and tune a real ComfyUI on this machine's CPU, make a picture, then open the window on it."""

import json
import os
import sys
from pathlib import Path

import cpu_comfyui
import trained_models
from workshop import SCRATCH, radtune_environment, run


def main() -> None:
    python = radtune_environment()
    radtune = (python, "-m", "radtune")
    print("Preparing a CPU ComfyUI. The first time, this downloads PyTorch: several GB on Linux.", flush=True)
    install = cpu_comfyui.make_install(SCRATCH / "demo" / "ComfyUI")
    trained_models.add_trained_models(install)
    workflow = install.with_name("trained.json")
    workflow.write_text(json.dumps(trained_models.build_workflow(steps=12)), "utf-8")
    env = {**os.environ, "RADTUNE_HOME": str(SCRATCH / "demo" / "radtune")}
    run(*radtune, "setup", install, "--route", "cpu", "--yes", env=env)
    for workload in (["--builtin"], ["--workflow", str(workflow)]):
        run(*radtune, "tune", install, *workload, "--budget", "60", "--apply", "--yes", env=env)
    print("These are CPU figures. They say nothing about a Radeon.", flush=True)
    run(python, Path(__file__).with_name("generate_picture.py"), install, workflow, env=env)
    if sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ:
        run(*radtune, "window", install, env=env)
    else:
        print("There is no display, so the window is not opened.")


if __name__ == "__main__":
    main()
