"""What a profile says, for clients that get headers or trailers and no `Profile`."""

from antiphon.v1.profile_pb2 import Profile

_LONGEST_NOTICES = 600


def profile_headers(profile: Profile) -> dict[str, str]:
    figures = {"total": profile.total_ms}
    if profile.HasField("first_output_ms"):
        figures["first_output"] = profile.first_output_ms
    figures |= {stage.name: stage.total_ms for stage in profile.stages}
    headers = {"server-timing": ", ".join(f"{name};dur={ms:.1f}" for name, ms in figures.items())}
    if profile.notices:
        notices = "; ".join(profile.notices)[:_LONGEST_NOTICES]
        headers["antiphon-notices"] = notices.encode("unicode_escape").decode()
    return headers
