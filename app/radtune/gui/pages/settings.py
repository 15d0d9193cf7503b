"""Where downloads come from and go to, and the user's own variables and flags."""

from msgspec.structs import asdict
from PySide6.QtWidgets import QWidget

from radtune.core.errors import RadtuneError
from radtune.core.progress import format_bytes
from radtune.gui import dialogs
from radtune.gui.fields import Field
from radtune.gui.page import Page
from radtune.gui.pages.own_settings import OwnSettingsPage
from radtune.gui.widgets import Card, Column, Notice, button, fold, heading, label, row, tick
from radtune.gui.words import tr
from radtune.setup import preferences


class SettingsPage(Page):
    title = tr("Settings")
    intro = tr("Most people need none of these. An empty box means the default.")
    usable_while_busy = True

    def enter(self) -> None:
        self._saved = asdict(preferences.load_preferences())
        self._browser = tick(tr("Open the b&rowser when ComfyUI is ready"), self._saved["open_browser"])
        self._browser.toggled.connect(lambda: self.shell.refresh())
        self._size, self.fields = label(), self._fields()
        for name, field in self.fields.items():
            field.edit.setText(self._saved[name])
            field.edit.textChanged.connect(lambda: self.shell.refresh())
        rarer = Column(*(self.fields[name] for name in ("torch_index", "comfyui", "catalog")), spacing=12)
        common = (self.fields[name] for name in ("proxy", "index", "mirror"))
        cache = row(self._size, button(tr("&Empty the cache"), self._empty_cache), stretch=0)
        self.fill(
            [
                Card(heading(tr("Starting ComfyUI")), self._browser, *self._own_settings()),
                Card(heading(tr("Downloads")), *common, fold(tr("More sources"), rarer), spacing=12),
                Card(heading(tr("Cache")), self.fields["cache"], cache, spacing=12),
            ]
        )
        self._measure_cache()

    def action(self) -> str | None:
        return tr("Save") if self.box.count() and self._changes() else None

    def act(self) -> None:
        try:
            preferences.change_preferences(**self._changes())
        except (RadtuneError, OSError) as error:
            self.shell.fail(error)
        else:
            self.enter()
            self.shell.tell(Notice("good", tr("Saved. The command line uses these settings too.")))

    def _changes(self) -> dict[str, object]:
        now = {name: field.text for name, field in self.fields.items()}
        wanted = {**now, "open_browser": self._browser.isChecked()}
        return {name: value for name, value in wanted.items() if value != self._saved[name]}

    def _fields(self) -> dict[str, Field]:
        return {
            "proxy": Field(tr("&Proxy"), hint=tr("The one that is set in Windows")),
            "index": Field(tr("Mirror of PyP&I"), hint=tr("The one that is set for pip, or PyPI")),
            "mirror": Field(
                tr("&Mirror of ZLUDA and the kernel packs"),
                hint=tr("An address, or a folder that has the files"),
                browse=lambda: dialogs.choose_folder(self, tr("Choose the folder that has the files")),
            ),
            "torch_index": Field(tr("Mirror of the Py&Torch index"), hint=tr("The publisher's own")),
            "comfyui": Field(
                tr("Get Comfy&UI from"),
                hint=tr("A repository's address or folder, or an archive"),
                browse=lambda: dialogs.choose_file(self, tr("Choose an archive of ComfyUI")),
            ),
            "catalog": Field(
                tr("A newer c&atalogue of versions and addresses"),
                hint=tr("The one that came with Radtune"),
                browse=lambda: dialogs.choose_file(self, tr("Choose a catalogue"), tr("Catalogues (*.json)")),
            ),
            "cache": Field(
                tr("&Keep downloads in"),
                hint=tr("Radtune's own folder"),
                browse=lambda: dialogs.choose_folder(self, tr("Choose a folder for the cache")),
            ),
        }

    def _own_settings(self) -> list[QWidget]:
        if self.answers.folder not in preferences.known_installs():
            return []
        text = label(tr("Your own flags and variables are kept in the launcher."), quiet=True)
        edit = button(tr("&Flags and variables..."), lambda: self.shell.visit(OwnSettingsPage(self.shell)))
        return [row(text, edit, stretch=0)]

    def _measure_cache(self) -> None:
        def show(size: int) -> None:
            text = tr("It holds {size}. Emptying it does not affect any install.")
            self._size.setText(text.format(size=format_bytes(size)))

        self.shell.work(preferences.cache_size, show, looking=True)

    def _empty_cache(self) -> None:
        self.shell.work(preferences.clear_cache, lambda _: self._measure_cache())
