"""What --help shows under each command."""

_EXAMPLES = {
    "": (
        ("setup C:\\ComfyUI", "install ComfyUI, or set up the one that is there"),
        ("tune C:\\ComfyUI --apply", "find its fastest settings, and use them"),
        ("doctor C:\\ComfyUI --fix", "when it does not start"),
    ),
    "window": (("window C:\\ComfyUI", "open the window on this install"),),
    "detect": (("detect", "this PC"), ("detect --machine bundle.zip", "someone else's")),
    "setup": (
        ("setup C:\\ComfyUI --dry-run", "only show the plan"),
        ("setup C:\\Zluda --route zluda --models-from C:\\ComfyUI", "a second install"),
    ),
    "update": (
        ("update C:\\ComfyUI", "ComfyUI itself"),
        ("update C:\\ComfyUI --runtime", "PyTorch and ZLUDA"),
    ),
    "launch": (("launch C:\\ComfyUI", "Ctrl+C stops it"),),
    "tune": (
        ("tune C:\\ComfyUI --workflow cat.png --apply", "on the workflow in that image"),
        ("tune C:\\ComfyUI --workflow cat.png --allow-node MySampler", "with a node that also saves"),
        ("tune C:\\ComfyUI --recheck --apply", "after a driver update"),
    ),
    "compare": (("compare C:\\ComfyUI C:\\Zluda", "after tuning both on one workload"),),
    "restore": (("restore C:\\ComfyUI", "use the newest run's choices"),),
    "report": (("report C:\\ComfyUI > run.md", "the newest run, as a file"),),
    "launcher": (("launcher C:\\ComfyUI\\comfyui-user.bat", "its settings and its faults"),),
    "status": (("status C:\\ComfyUI --json", "for a script"),),
    "history": (("history C:\\ComfyUI", "oldest first"),),
    "undo": (("undo C:\\ComfyUI --dry-run", "show what would be taken back"),),
    "doctor": (
        ("doctor C:\\ComfyUI --fix", "check, fix and check again"),
        ("doctor --log log.txt", "any PC's log"),
    ),
    "bundle": (
        ("bundle C:\\ComfyUI -o help.zip", "save it"),
        ("bundle C:\\ComfyUI --show summary.md", "text for a bug report"),
    ),
}


def examples_of(command: str) -> str:
    width = max(len(line) for line, _ in _EXAMPLES[command])
    return "examples:\n" + "\n".join(f"  radtune {line:{width}}  {why}" for line, why in _EXAMPLES[command])
