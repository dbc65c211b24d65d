import os
import re

from antiphon_client import Client, SynthesisConfig
from antiphon_client.local import LocalServer
from tests.support.harness import WITH_PLUGINS
from tests.support.scripted import model


def test_a_log_that_nobody_reads_costs_lines_and_no_calls(tmp_path):
    (path := tmp_path / "antiphon.toml").write_text(model("m", options={"control": ""}))
    reader, writer = os.pipe()
    # Each call's line holds its id twice, at twelve bytes a character.
    env, config = {"ANTIPHON_LOG_FORMAT": "json"}, SynthesisConfig(request_id="😀" * 256)
    with (
        os.fdopen(reader) as log,
        LocalServer(path, env=WITH_PLUGINS | env, stderr=writer) as server,
    ):
        os.close(writer)
        server.wait_ready()
        with Client(server.address) as client:
            for _ in range(300):
                assert client.synthesize("a", config, timeout_s=60).audio
        kept = 0
        while not (
            dropped := re.search(r"(\d+) lines of this log were dropped", line := next(log))
        ):
            kept += '"outcome": "OK"' in line
    assert kept + int(dropped[1]) == 300
