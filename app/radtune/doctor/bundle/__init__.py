"""One zip that tells a helper what is wrong with a PC, and nothing about its owner."""

from radtune.doctor.bundle.collecting import collect
from radtune.doctor.bundle.contents import Bundle, save

__all__ = ["Bundle", "collect", "save"]
