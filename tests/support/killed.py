"""A script: run Radtune, and kill it and its children at the numbered moment, as a power cut would.

The moments are just before each rename, just after each program starts, and amid each removal of a folder.
The moment "closing-test" is the start of the test that ends a change.
"""

import contextlib
import itertools
import os
import sys
import threading
from unittest import mock

import psutil

from radtune.cli.main import main

KILLED = 137
_REMOVED_FILES_PER_MOMENT = 10


def die():
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os._exit(KILLED)


def watch(event, args):
    is_moment = event in ("os.rename", "subprocess.Popen") and "__pycache__" not in str(args)
    if event == "os.remove":
        is_moment = next(removals) % _REMOVED_FILES_PER_MOMENT == 5
    if is_moment and next(moments) == fatal:
        if event == "subprocess.Popen":
            threading.Timer(0.03, die).start()
        else:
            die()


if __name__ == "__main__":
    if sys.argv[1] == "closing-test":
        with mock.patch("radtune.setup.applying.run_probe", lambda *_, **__: die()):
            sys.exit(main(sys.argv[2:]))
    fatal, moments, removals = int(sys.argv[1]), itertools.count(), itertools.count()
    sys.addaudithook(watch)
    code = main(sys.argv[2:])
    sys.exit(code if next(moments) <= fatal else KILLED)
