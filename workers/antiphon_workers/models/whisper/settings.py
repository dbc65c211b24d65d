"""A checkpoint's settings."""

import json
from pathlib import Path
from typing import Any


def read_settings(folder: Path) -> dict[str, Any]:
    """The model's and the generation's settings, under Transformers' names."""
    settings: dict[str, Any] = {}
    for path in (folder / "config.json", folder / "generation_config.json"):
        if path.exists():
            settings |= json.loads(path.read_bytes())
    settings.setdefault("suppress_tokens", settings.get("suppress_ids"))
    return settings
