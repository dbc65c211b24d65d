"""A file's finals in each of OpenAI's formats."""

import math
import statistics
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from babel import Locale
from starlette.responses import JSONResponse, PlainTextResponse, Response

from antiphon.v1.recognition_pb2 import Transcript, Word
from antiphon_client.cli import subtitles

Format: TypeAlias = Literal["json", "text", "srt", "vtt", "verbose_json"]


def response(
    form: Format,
    finals: Sequence[Transcript],
    duration_s: float,
    granularities: Collection[str],
    notices: Sequence[str],
) -> Response:
    usage = {"usage": {"type": "duration", "seconds": round(duration_s, 3)}}
    match form:
        case "text":
            return PlainTextResponse(f"{_text(finals)}\n")
        case "srt":
            return PlainTextResponse(subtitles.srt(finals))
        case "vtt":
            return Response(subtitles.vtt(finals), media_type="text/vtt")
        case "json":
            return JSONResponse(summary(finals, notices) | usage)
    code = next(iter(_languages(finals)), "")
    verbose: dict[str, object] = {
        "task": "transcribe",
        "language": Locale("en").languages.get(code, code).lower(),
        "duration": round(duration_s, 3),
        "text": _text(finals),
    }
    if "segment" in granularities:
        verbose["segments"] = [_segment(number, final) for number, final in enumerate(finals)]
    if "word" in granularities:
        words = (word for final in finals for word in final.words)
        verbose["words"] = [{"word": word.text.strip()} | _times(word, word) for word in words]
    return JSONResponse(verbose | usage | _notices(notices))


def summary(finals: Sequence[Transcript], notices: Sequence[str]) -> dict[str, object]:
    languages = [{"code": code} for code in _languages(finals)]
    return {"text": _text(finals), "languages": languages} | _notices(notices)


def _notices(notices: Sequence[str]) -> dict[str, object]:
    return {"notices": list(notices)} if notices else {}


def _text(finals: Sequence[Transcript]) -> str:
    return " ".join(final.text for final in finals)


def _languages(finals: Sequence[Transcript]) -> list[str]:
    """The commonest first."""
    counts = Counter(final.language for final in finals if final.language)
    return [code for code, _ in counts.most_common()]


def _segment(number: int, final: Transcript) -> dict[str, object]:
    """OpenAI's clients require Whisper's own fields. Those that no engine reports are zero."""
    spans: Sequence[Word | Transcript] = final.words or [final]
    logs = [math.log(word.confidence) for word in final.words if word.confidence > 0]
    text = final.text.encode()
    return {
        "id": number,
        **_times(spans[0], spans[-1]),
        "text": final.text,
        "avg_logprob": statistics.fmean(logs or [0]),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }


def _times(first: Word | Transcript, last: Word | Transcript) -> dict[str, object]:
    return {"start": round(first.start_ms / 1000, 3), "end": round(last.end_ms / 1000, 3)}
