"""Find the paths in a launcher that Radtune generated and that a move of the install has invalidated."""

from collections.abc import Iterator

from radtune.comfy.install import Install
from radtune.core.findings import Finding
from radtune.launcher.document import recognise
from radtune.launcher.merge import Existing
from radtune.launcher.read import read_launcher
from radtune.setup.constraints import constraint_variables, constraints_path, is_stale_constraint
from radtune.setup.launch import get_database_url


def find_stale_paths(install: Install, existing: Existing) -> Iterator[Finding]:
    if not recognise(existing.text, existing.path):
        return
    reading = read_launcher(existing.path, existing.text, symbolic=True)
    variables = constraint_variables(install) if constraints_path(install.root).is_file() else []
    stale_names = [
        variable.name
        for variable in variables
        if is_stale_constraint(variable.name, reading.env.get(variable.name, ""), variable.value)
    ]
    consequence = "Custom nodes cannot install their packages." if stale_names else "ComfyUI may not start."
    flag = "--database-url"
    is_generated = flag in reading.args and flag not in existing.users_settings().args
    if is_generated and get_database_url(install) not in reading.args:
        stale_names.append(flag)
    if stale_names:
        yield Finding(
            "install-moved",
            "warning",
            f"This install was moved or copied, and its launcher has outdated paths. {consequence}",
            f"{existing.path.name}: {', '.join(stale_names)}",
            "Run set-up again, which rewrites them.",
        )
