"""What every review says before the click, and the two checks that an expert may waive."""

from PySide6.QtWidgets import QWidget

from radtune.gui.widgets import Column, fold, label, marked, tick
from radtune.gui.words import tr
from radtune.setup import costs
from radtune.setup.planner import Proposal


def cost_lines(proposal: Proposal, *, tested: bool = True) -> list[QWidget]:
    lines: list[QWidget] = []
    if proposal.size:
        minutes = costs.download_minutes(proposal)
        time = tr("The download takes about {minutes} min on a {speed} Mbit/s line.")
        wait = time.format(minutes=minutes, speed=costs.LINE_MEGABITS) if minutes else ""
        lines.append(marked("info", label(f"{proposal.size} {wait}".strip())))
    if tested and proposal.setup.target.route == "zluda":
        lines.append(marked("info", label(tr("ZLUDA's first test can take 30 minutes, while it compiles."))))
    if tested and not proposal.routes:
        lines.append(
            marked("good", label(tr("It is tested afterwards. If that fails, it goes back by itself.")))
        )
    if costs.asks_for_admin(proposal):
        lines.append(marked("warning", label(tr("Windows will ask for admin rights, to write to the SDK."))))
    else:
        lines.append(marked("good", label(tr("Radtune needs no admin rights, and all of it can be undone."))))
    return lines


class Waivers(Column):
    def __init__(self, proposal: Proposal) -> None:
        self.probe = tick(tr("&Test it afterwards, and take the changes back if the test fails"), True)
        self.despite = tick(tr("Go on &although a check found an error"), False)
        super().__init__(fold(tr("For experts"), Column(self.probe, self.despite)))
        self.despite.setVisible(bool(proposal.blockers))
