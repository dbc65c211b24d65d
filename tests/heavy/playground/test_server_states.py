"""A server that is loading, wants a token or goes away, and the code that the page offers."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from antiphon_client import Credentials
from tests.heavy.playground.acts import button, choose_file, reaches, speak
from tests.support.harness import eventually
from tests.support.http import http_server
from tests.support.scripted import model, order

TOKEN = "a/b+c=?>~"
TEXT = "It's \"$é\\."


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    how = {
        "env": {"ANTIPHON_AUTH_TOKENS": TOKEN, "ANTIPHON_AUTH_ADMIN_TOKENS": "admin"},
        "credentials": Credentials(token="admin"),
    }
    tables = (model("other"), model("voice"), model("ears", "scripted-asr"))
    with http_server(tmp_path_factory.mktemp("locked"), *tables, **how) as server:
        yield server


def enter_token(page, token):
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.insert_text(token)
    page.keyboard.press("Enter")


def test_a_token_is_asked_for_kept_for_the_tab_and_never_put_in_a_url(locked, visit, shoot):
    page, urls = visit(locked), []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda socket: urls.append(socket.url))
    reaches(page, "server", "Token needed")
    enter_token(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    shoot(page, "token")
    enter_token(page, TOKEN)
    reaches(page, "server", "Ready")
    page.reload()
    speak(page, "A.")
    reaches(page, "speak", "Finished")
    page.get_by_role("link", name="Status").click()
    expect(page.locator("#status-calls")).to_contain_text("Only an admin token")
    expect(page.locator("#status-workers")).to_contain_text("0 of 8")
    button(page, "Change token").click()
    enter_token(page, "admin")
    expect(page.locator("#status-calls")).to_contain_text("Completed")
    assert any(url.startswith("ws:") for url in urls) and not any("?" in url for url in urls)


@pytest.mark.parametrize("view", ["speak", "listen"])
def test_the_code_makes_the_same_call(locked, visit, recording, view):
    def outcome():
        call = locked.client.get_request(locked.client.list_requests()[0].request_id)
        return call.request_id, (call.state, call.profile.model, call.profile.audio_seconds)

    page = visit(locked, view)
    enter_token(page, TOKEN)
    if view == "speak":
        speak(page, TEXT, "voice")
    else:
        choose_file(page, recording)
    reaches(page, view, "Finished")
    earlier_id, expected = outcome()
    for language in ("curl", "Python", "JavaScript"):
        button(page, language).click()
        code = page.locator(f"#{view}-view pre").text_content()
        assert TOKEN not in code
        if language == "JavaScript":
            given = "const recording = new Blob([new Uint8Array(bytes)]);"
            page.evaluate(
                f"([token, bytes]) => {{ {given}\n{code} }}",
                [TOKEN, list(recording.read_bytes()) if view == "listen" else []],
            )
        else:
            command = ["bash" if language == "curl" else sys.executable, "-c"]
            subprocess.run(
                [*command, code.replace("127.0.0.1:50051", locked.address)],
                cwd=recording.parent,
                env=os.environ | {"ANTIPHON_TOKEN": TOKEN},
                check=True,
            )
        eventually(lambda old=earlier_id: (new := outcome())[0] != old and new[1] == expected)
        earlier_id, _ = outcome()


def test_a_server_that_is_loading_is_lost_and_comes_back(tmp_path, visit, shoot):
    order(tmp_path, "slow", "hang-in-load")
    with http_server(tmp_path, model("voice"), model("slow"), ready=False) as server:
        page = visit(server)
        page.locator("#speak-model").select_option("slow")
        expect(page.locator("#speak-notice")).to_contain_text("Waiting for slow to load")
        expect(button(page, "Speak")).to_be_disabled()
        shoot(page, "loading")
        speak(page, "So. WAIT for it.", "voice")
        expect(page.locator("#spoken .said")).to_be_visible()
        server.process.kill()
        expect(page.locator("#speak-notice")).to_contain_text("connection to the server was lost")
        reaches(page, "server", "Offline")
        shoot(page, "lost")
    again = f'[http]\nlisten = "{server.url.removeprefix("http://")}"\n'
    with http_server(tmp_path, model("voice"), http=again):
        reaches(page, "server", "Ready")
        expect(page.locator("#speak-text")).to_have_value("So. WAIT for it.")
        speak(page, "A.")
        reaches(page, "speak", "Finished")
        page.get_by_role("link", name="Listen").click()
        expect(page.locator("#listen-notice")).to_contain_text("has no recognition model")
