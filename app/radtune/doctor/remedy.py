"""The few general remedies, and whether each can help a given install."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from radtune.doctor.observation import InstallFacts, LauncherFacts, Prospects, ZludaFacts

Repair = Literal[
    "torch",  # The catalogue's PyTorch for the card.
    "code",  # The ComfyUI that the catalogue pins for that PyTorch.
    "requirements",
    "numpy",
    "headers",  # ROCm's development files.
    "header-path",
    "zluda",  # The catalogue's build.
    "swap",  # ZLUDA's libraries into PyTorch.
    "rocblas",  # The card's pack, even where the SDK seems to have one.
    "plain-module",  # ComfyUI-Zluda's start-up file that keeps cuDNN off.
    "python-libs",
    "git-files",
    "git-owner",
]
_CHANGE_PACKAGES: set[Repair] = {"torch", "code", "requirements", "numpy", "headers"}


class Remedy(Struct, frozen=True):
    """Each one also brings the launcher into order, as set-up does."""

    repairs: tuple[Repair, ...] = ()
    variables: dict[str, str] = {}
    add: tuple[tuple[str, ...], ...] = ()
    drop: tuple[str, ...] = ()


class Case(Struct, frozen=True):
    """One cause in one install. Each method gives None where its remedy would change nothing."""

    facts: InstallFacts
    can: Prospects
    launcher: LauncherFacts
    zluda: ZludaFacts
    details: Mapping[str, str]

    def has(self, flag: str) -> bool:
        return flag in map(self.facts.flags.name_of, self.launcher.flags)

    def rewrite(self, *, helps: bool = True) -> Remedy | None:
        return Remedy() if helps and not self.can.in_order else None

    def setting(self, **variables: str) -> Remedy | None:
        wrong = {name: v for name, v in variables.items() if self.launcher.settings.get(name, "") != v}
        return Remedy(variables=wrong) if wrong else None

    def next_flag(self, *ladder: str) -> Remedy | None:
        """The first that this ComfyUI has and the launcher lacks, so a second click tries the next."""
        untried = (words for line in ladder if not self.has((words := tuple(line.split()))[0]))
        return next((Remedy(add=(words,)) for words in untried if words[0] in self.facts.flags.options), None)

    def repair(self, *repairs: Repair, helps: object = True) -> Remedy | None:
        needs = {
            *(self.can.own_packages for repair in repairs if repair in _CHANGE_PACKAGES),
            *(self.can.torch is not None for repair in repairs if repair in ("torch", "code", "headers")),
            *(self.can.zluda_build for repair in repairs if repair == "zluda"),
        }
        return Remedy(repairs) if helps and all(needs) else None

    def other_torch(self) -> Remedy | None:
        return self.repair("torch", helps=self.can.torch != self.facts.torch)

    def other_zluda(self) -> Remedy | None:
        fits = self.zluda.hip_major in (None, (self.can.sdk or "").partition(".")[0])
        return self.repair("zluda", helps=self.zluda.missing or not (self.zluda.pinned and fits))
