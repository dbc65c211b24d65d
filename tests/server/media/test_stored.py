import numpy as np
import pytest

from antiphon_client import AudioFormat
from antiphon_server.media.decoding import decode_file
from antiphon_server.media.encoding import open_encoder
from antiphon_server.media.pipeline import Order
from antiphon_server.media.stored import StoredBytes
from tests.server.media.signals import audio_format, sweep


async def decoded(data):
    blocks = decode_file(data, AudioFormat(), Order(16_000))
    return np.concatenate([block async for block in blocks])


@pytest.mark.parametrize("encoding", ["WAV", "FLAC", "MP3", "OGG_OPUS", "AAC"])
async def test_a_file_on_disk_decodes_as_its_bytes_do(tmp_path, encoding):
    encoder = open_encoder(audio_format(encoding, 24_000, 1), streaming=False)
    data = encoder.encode(sweep(3, 24_000)) + encoder.finish()
    (path := tmp_path / "audio").write_bytes(data)
    with path.open("rb") as file:
        samples = await decoded(StoredBytes(file, len(data)))
    assert len(samples) >= 48_000
    np.testing.assert_array_equal(samples, await decoded(data))
