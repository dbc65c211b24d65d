"""Runs the installed `antiphon` command as a user would."""

import os
import subprocess
import sys
from pathlib import Path

ANTIPHON = str(Path(sys.executable).with_name("antiphon"))


def antiphon(*arguments, server="", stdin=b"", cwd=None, status=0):
    done = subprocess.run(
        [ANTIPHON, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        cwd=cwd,
        env={**os.environ, "ANTIPHON_SERVER": server},
    )
    done.stderr = done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
