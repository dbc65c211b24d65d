"""Which results are still to be made, and writing them without losing what somebody has typed.

A result is known by its receipt. One that differs from its receipt has been corrected. One that has
none may be somebody's notes, or from a release that wrote no receipts.
"""

import hashlib
import itertools
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from antiphon_client.cli import receipts
from antiphon_client.cli.files import whole_file
from antiphon_client.cli.folders import Plan, Recording
from antiphon_client.cli.likeness import is_transcript_of
from antiphon_client.cli.receipts import Receipt
from antiphon_client.cli.terminal import complain


class InTheWayError(FileExistsError):
    def __init__(self, output: Path, why: str, remedy: str = "move it away") -> None:
        super().__init__(0, f"{output} {why}, so it was kept; {remedy}, or use --overwrite")


class Origin:
    """A recording as it is now, and the settings that it would be heard with."""

    def __init__(self, path: Path, settings_sha256: str) -> None:
        self.path = path
        self.settings_sha256 = settings_sha256

    @cached_property
    def status(self) -> os.stat_result:
        return self.path.stat()

    @cached_property
    def sha256(self) -> str:
        return receipts.sha256(self.path)

    def pin(self) -> None:
        """Before it is sent, so that a recording which is still growing is done again later."""
        _ = self.status, self.sha256

    def receipt(self, output: Path, result_sha256: str) -> Receipt:
        return Receipt(
            result=output.name,
            result_sha256=result_sha256,
            recording=os.path.relpath(self.path.resolve(), output.parent.resolve()),
            recording_sha256=self.sha256,
            recording_stamp=receipts.stamp(self.status),
            settings_sha256=self.settings_sha256,
        )


class Results:
    def __init__(
        self, plan: Plan, settings_sha256: Callable[[Path], str], overwrite: bool, rewords: bool
    ) -> None:
        """`rewords`: an option labels or hides words, so only a receipt can vouch for a result."""
        self._rewords = rewords
        self._plan = plan
        self._settings_sha256 = settings_sha256
        self._overwrite = overwrite
        self._receipts_in = cache(receipts.read)
        self._in_this_run = {recording.path.resolve() for recording in plan.recordings}
        self._found: dict[Path, str | None] = {}
        """What each result that is due held when that was decided."""
        self._to_check: set[Path] = set()
        """Those with no receipt that stay if the recording proves to have their words."""
        self.adopted: list[Path] = []

    def origin(self, recording: Recording) -> Origin:
        return Origin(recording.path, self._settings_sha256(recording.path))

    def keep_due(self) -> None:
        """Leaves in the plan only the results that are to be written."""
        plan = self._plan
        recordings, plan.recordings = plan.recordings, []
        for recording in recordings:
            due, origin = {}, self.origin(recording)
            for form, output in recording.outputs.items():
                try:
                    if self._is_due(output, origin):
                        due[form] = output
                except OSError as error:
                    plan.failures[recording.path] = error.strerror or str(error)
            if due:
                plan.recordings.append(replace(recording, outputs=due))
            elif recording.path not in plan.failures:
                plan.done += 1

    def write(self, output: Path, content: bytes, heard: str, origin: Origin) -> None:
        held, fresh = _sha256_if_any(output), hashlib.sha256(content).hexdigest()
        if held and output in self._to_check:
            if not is_transcript_of(output, heard):
                raise InTheWayError(output, "has no receipt, and its words are not the recording's")
            # However it differs from the fresh result, that counts as a correction from now on.
            receipts.add(output.parent, origin.receipt(output, fresh))
            self.adopted.append(output)
            return
        if held not in (None, self._found[output]) and not self._overwrite:
            raise InTheWayError(output, "was changed while the recording was being heard")
        receipt, is_corrected = self._receipt(output, held)
        with whole_file(output) as file:
            file.write(content)
            if held not in (None, fresh) and (is_corrected or not receipt):
                _set_aside(output)
            # The receipt goes first, so that no result is ever without one.
            receipts.add(output.parent, origin.receipt(output, fresh))

    def _is_due(self, output: Path, origin: Origin) -> bool:
        held = self._found[output] = _sha256_if_any(output)
        receipt, is_corrected = self._receipt(output, held)
        if held is None or self._overwrite:
            return True
        if receipt is None:
            if self._rewords:
                raise InTheWayError(output, "has no receipt to show that it has these options")
            _check_date(output, origin)
            if self._plan.folder:  # There, another folder's recording may have had its name.
                self._to_check.add(output)
                return True
            self._plan.unchecked += 1
            return False
        if _is_same_recording(output, receipt, origin):
            if receipt.settings_sha256 == origin.settings_sha256:
                return False
            change = "the model or an option has changed"
        elif (source := _source(output, receipt)) == origin.path.resolve():
            change = "the recording has changed"
        elif source in self._in_this_run:  # which gives it a result in another place
            change = f"it is the result of {source}"
        else:
            raise InTheWayError(output, f"is the result of {source}", "use another --output-dir")
        if is_corrected:
            raise InTheWayError(output, f"has been corrected, but {change}")
        return True

    def _receipt(self, output: Path, held: str | None) -> tuple[Receipt | None, bool]:
        """The receipt for what it holds, or else its newest, and whether it is corrected."""
        known = self._receipts_in(output.parent).get(output.name, [])
        for receipt in known:
            if receipt.result_sha256 == held:
                return receipt, False
        return (known[0], True) if known else (None, False)


def keep_corrections(output: Path) -> None:
    """Before a named file is replaced: copies it if it is a result that has been corrected."""
    known = receipts.read(output.parent).get(output.name, []) if output.is_file() else []
    if known and receipts.sha256(output) not in {receipt.result_sha256 for receipt in known}:
        _set_aside(output)


def _check_date(output: Path, origin: Origin) -> None:
    status = origin.status
    # A date in the future is from a wrong clock. The file system knows when it really came.
    recorded_at = status.st_mtime if status.st_mtime <= time.time() else status.st_ctime
    if output.stat().st_mtime < recorded_at:
        raise InTheWayError(
            output, "is older than the recording, and may hold notes or corrections"
        )


def _is_same_recording(output: Path, receipt: Receipt, origin: Origin) -> bool:
    if receipt.recording_stamp == receipts.stamp(origin.status):
        return True
    if receipt.recording_sha256 != origin.sha256:
        return False
    with suppress(OSError):  # It was moved or touched. Noting that only saves reading it again.
        moved = origin.receipt(output, receipt.result_sha256)
        receipts.add(output.parent, replace(moved, settings_sha256=receipt.settings_sha256))
    return True


def _source(output: Path, receipt: Receipt) -> Path:
    return (output.parent.resolve() / receipt.recording).resolve()


def _sha256_if_any(output: Path) -> str | None:
    if not output.exists():
        return None
    if not output.is_file():
        raise FileExistsError(0, f"{output} is in the way, and is not a file")
    return receipts.sha256(output)


def _set_aside(output: Path) -> None:
    names = (f"{output.name}.{number}.bak" for number in itertools.count(1))
    copy = next(path for path in map(output.with_name, names) if not os.path.lexists(path))
    shutil.copy2(output, copy)
    complain("warning", f"{output} may hold corrections, so it was copied to {copy}")
