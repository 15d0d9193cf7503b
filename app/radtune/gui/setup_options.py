"""The choices about a set-up that most people can leave alone."""

from msgspec.structs import replace
from PySide6.QtWidgets import QButtonGroup

from radtune.gui import dialogs
from radtune.gui.fields import Field
from radtune.gui.widgets import Card, Column, fold, heading, option, tick
from radtune.gui.words import tr
from radtune.setup.choices import Request
from radtune.setup.recommend import RouteOption
from radtune.setup.survey import Summary


class SetupOptions(Column):
    def __init__(self, routes: list[RouteOption], request: Request) -> None:
        super().__init__()
        self._routes, self._route = routes, QButtonGroup(self)
        self._existing: Summary | None = None
        titles = [tr("{name} (recommended)").format(name=routes[0].title), *(r.title for r in routes[1:])]
        choices = [option(self._route, n, titles[n], route.reason) for n, route in enumerate(routes)]
        for choice, route in zip(choices, routes, strict=True):
            choice.setEnabled(route.support != "not supported")
        chosen = next((n for n, route in enumerate(routes) if route.route == request.route), 0)
        self._route.button(chosen).setChecked(True)
        self._route.idToggled.connect(lambda *_: self.offer_for(self._existing))
        self._for_new = Card(heading(tr("How ComfyUI reaches your card")), *choices)

        self._shortcut = tick(tr("Put a shortcut on the &desktop"), not request.no_shortcut)
        self._on_processor = tick(tr("Run it on the p&rocessor instead of the card"), request.route == "cpu")
        self._models = Field(
            tr("Also use the &models of another ComfyUI, without copying them"),
            str(request.models_from or ""),
            tr("Its folder"),
            lambda: dialogs.choose_folder(self, tr("Choose the other ComfyUI, or its models folder")),
        )
        self._python = Field(
            tr("&Python"),
            str(request.python or ""),
            tr("Found or downloaded automatically"),
            lambda: dialogs.choose_file(self, tr("Choose python.exe")),
        )

        self._extension = Field(
            tr("Connect MIOpen from the HIP SDK e&xtension"),
            str(request.extension or ""),
            tr("The zip file, if you have it"),
            lambda: dialogs.choose_file(self, tr("Choose the HIP SDK extension"), tr("Archives (*.zip)")),
        )
        self._hipblaslt = tick(tr("Connect &hipBLASLt"), request.hipblaslt)
        self._into_sdk = tick(
            tr("Copy the kernels &into the HIP SDK (asks for admin rights)"), request.into_sdk
        )
        self._for_zluda = Card(heading(tr("ZLUDA")), self._extension, self._hipblaslt, self._into_sdk)
        general = Card(self._models, self._python, self._shortcut, self._on_processor, spacing=12)
        self.fill([fold(tr("More options"), Column(self._for_new, general, self._for_zluda))])

    def offer_for(self, existing: Summary | None) -> None:
        """None is a new install."""
        self._existing = existing
        self._for_new.setVisible(existing is None)
        self._shortcut.setVisible(existing is None)
        self._on_processor.setVisible(existing is not None and existing.route != "cpu")
        self._for_zluda.setVisible(self._is_zluda())

    def applied_to(self, request: Request) -> Request:
        """Only what is on offer counts."""
        zluda, chosen = self._is_zluda(), self._route.checkedId()
        if self._existing:
            route = "cpu" if self._on_processor.isChecked() and not self._on_processor.isHidden() else None
        else:  # The recommendation is not a choice, and so stays free to follow the PC.
            route = self._routes[chosen].route if chosen else None
        return replace(
            request,
            route=route,
            models_from=self._models.path,
            python=self._python.path,
            no_shortcut=not self._shortcut.isChecked(),
            extension=self._extension.path if zluda else None,
            hipblaslt=zluda and self._hipblaslt.isChecked(),
            into_sdk=zluda and self._into_sdk.isChecked(),
        )

    def _is_zluda(self) -> bool:
        return (self._existing or self._routes[self._route.checkedId()]).route == "zluda"
