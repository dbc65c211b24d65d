"""Final transcripts as files for people to read. The commands and the HTTP port both use these."""

from antiphon_client.transcripts.passages import passages
from antiphon_client.transcripts.subtitles import srt, vtt
from antiphon_client.transcripts.text import text

__all__ = ["passages", "srt", "text", "vtt"]
