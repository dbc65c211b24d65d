"""Control characters in what the commands print never reach the terminal."""

import io
import json
import re

import pytest
from rich.live import Live
from rich.table import Table
from rich.text import Text

from antiphon_client.cli.escaping import EscapingConsole
from tests.support.commands import antiphon

CODES = "\x1b]0;title\x07\x9b2J"
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
RAW = ["--encoding=pcm_s16le", "--rate=16000"]


def test_a_console_spells_out_codes_in_any_renderable_and_keeps_its_own():
    console = EscapingConsole(file=io.StringIO(), force_terminal=True, color_system="standard")
    (rows := Table()).add_row(Text(CODES))
    console.print(CODES, Text(CODES, "bold"), rows, highlight=False)
    with Live(Text(CODES), console=console, auto_refresh=False, redirect_stdout=False):
        pass
    shown = console.file.getvalue()
    assert shown.count(r"\x1b]0;title") >= 4
    assert "\x1b[1m" in shown
    assert not re.search("\x1b]|\x07|\x9b", shown)


@pytest.mark.parametrize("arguments", [[f"a{CODES}.wav"], ["-", f"--model={CODES}"]])
def test_an_error_spells_out_a_files_name_and_a_servers_message(scripted, arguments):
    done = antiphon("transcribe", *arguments, server=scripted.address, status=1)
    assert r"\x1b]0;title" in done.stderr
    assert not CONTROLS.search(done.stderr)


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_transcript_holds_no_control_characters(scripted, speech, form):
    options = [*RAW, "--live", f"--format={form}", f"--hotword={CODES}"]  # which it says back
    done = antiphon("transcribe", "-", *options, stdin=speech, server=scripted.address)
    shown = done.stdout.decode()
    assert not CONTROLS.search(shown + done.stderr)
    assert CODES in json.loads(shown)["text"] if form == "json" else r"\x1b]0;title" in shown
