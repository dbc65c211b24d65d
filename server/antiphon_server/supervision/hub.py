"""A repository on the Hugging Face hub, read through its cache."""

import errno
import logging
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from antiphon_server.errors import OutageError, StartError

log = logging.getLogger(__name__)

_CACHE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)
_PASSING_REFUSALS = (408, 429)


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str | None
    key: str = "source"
    """The key of the configuration that could name a folder in its place."""

    def listing(self) -> tuple[str | None, list[str]]:
        """The exact revision, and the names of all its files."""
        try:
            info = huggingface_hub.model_info(self.name, revision=self.revision)
        except Exception as error:
            raise self._unfetched(self.name, error) from error
        return info.sha, [sibling.rfilename for sibling in info.siblings or []]

    def find(self, file: str) -> Path | None:
        """The path of one file, unless it would have to be downloaded."""
        return self._cached(file, self.revision) or self._cached(file, None)

    def fetch(self, file: str) -> Path:
        """The path of one file. The network is used only if the file isn't here yet."""
        if cached := self._cached(file, self.revision):
            return cached
        download = huggingface_hub.hf_hub_download
        try:
            try:
                log.info("downloading %s from %s", file, self.name)
                return Path(download(self.name, file, revision=self.revision))
            except (errors.RevisionNotFoundError, errors.LocalEntryNotFoundError) as error:
                # Mirrors number revisions in their own way, so fall back on the main branch, whose
                # cached copy also serves offline. The digest still pins the content. But a hub
                # that has just come back must not be asked for another revision than the pinned.
                if _is_outage(error) and not self._cached(file, None):
                    raise
                return Path(download(self.name, file))
        except Exception as error:
            raise self._unfetched(f"{file} from {self.name}", error) from error

    def _cached(self, file: str, revision: str | None) -> Path | None:
        path = huggingface_hub.try_to_load_from_cache(self.name, file, revision=revision)
        return Path(path) if isinstance(path, str) else None

    def _unfetched(self, what: str, error: Exception) -> StartError:
        root = _root(error)
        cause = str(root).strip().partition("\n")[0].rstrip(".")
        problem = f"can't fetch {what}: {cause}."
        if isinstance(root, errors.GatedRepoError):
            return StartError(
                f"can't fetch {what}: the repository is gated. Accept its licence at "
                f"https://huggingface.co/{self.name}, and set HF_TOKEN to a token of that account."
            )
        if isinstance(root, OSError) and root.errno in _CACHE_FAULTS:
            return StartError(
                f"{problem} Make room in {constants.HF_HUB_CACHE}, or set HF_HOME to a folder "
                "that can be written."
            )
        copy = f"or copy its files to a folder and set `{self.key}` to it."
        if _is_outage(error):
            return OutageError(f"{problem} Check the network, {copy}")
        if isinstance(root, errors.OfflineModeIsEnabled):
            return StartError(f"{problem} Unset HF_HUB_OFFLINE, {copy}")
        return StartError(
            f"{problem} Check the name, set HF_TOKEN if the repository is private, {copy}"
        )


def is_offline() -> bool:
    """The operator has set HF_HUB_OFFLINE."""
    return bool(constants.HF_HUB_OFFLINE)


def _root(error: BaseException) -> BaseException:
    wrapped = isinstance(error, errors.LocalEntryNotFoundError)
    return error.__cause__ if wrapped and error.__cause__ else error


def _is_outage(error: BaseException) -> bool:
    root = _root(error)
    if isinstance(root, errors.HfHubHTTPError) and root.response is not None:
        return root.response.status_code >= 500 or root.response.status_code in _PASSING_REFUSALS
    return not isinstance(root, errors.OfflineModeIsEnabled | errors.HFValidationError)
