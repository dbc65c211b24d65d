"""Faults on cue. A file in the folder that the `control` option names is an order to fail once;
one whose name starts with `always-` is an order to fail every time."""

import os
import time
from pathlib import Path


class Faults:
    def __init__(self, folder):
        self.folder = Path(folder) if folder else None

    def due(self, name):
        if self.folder is None:
            return False
        try:
            (self.folder / name).unlink()
        except FileNotFoundError:
            return (self.folder / f"always-{name}").exists()
        return True

    def on_load(self):
        if self.due("exit-in-load"):
            print("the weights would not load")
            os._exit(3)
        if self.due("hang-in-load"):
            hang()

    def on_step(self):
        if self.due("crash"):
            os._exit(4)
        if self.due("hang"):
            hang()
        if self.due("slow"):
            time.sleep(1.3)
        while self.due("wait"):
            time.sleep(0.02)


def hang():
    time.sleep(3600)
