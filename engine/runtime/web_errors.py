"""How a request to a web server fails. Catching these does not load the HTTP library."""

from __future__ import annotations

from ...spec.errors import UserError


class WebError(UserError):
    """A request failed. `status` is None if no reply came, and `content` starts the reply."""

    def __init__(self, message: str, status: int | None = None, content: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.content = status, content


class RangesNotServed(WebError):
    """The server gives a file only as a whole."""


class FileChanged(WebError):
    """The file on the server is no longer the version that was asked for."""

    def __init__(self, url: str) -> None:
        super().__init__(
            f"The file {url} changed on its server while it was read. Run the job again."
        )
