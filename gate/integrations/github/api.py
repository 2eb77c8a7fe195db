"""The few calls to GitHub's REST API that the Action makes."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import requests

_SECONDS = 15
_MOST_PAGES = 100


class RefusedError(Exception):
    """GitHub did not do what was asked. The status is None if it did not answer."""

    def __init__(self, status: int | None) -> None:
        super().__init__("GitHub did not answer" if status is None else f"GitHub answered {status}")
        self.status = status


@dataclass(frozen=True)
class GitHub:
    url: str
    repository: str
    token: str = field(repr=False)

    def file_at(self, path: str, commit: str) -> bytes | None:
        """None if the commit has no such file."""
        try:
            found = self._send("GET", f"{self._repo}/contents/{quote(path)}?ref={commit}").json()
        except RefusedError as error:
            if error.status != 404:
                raise
            # GitHub also answers 404 to a token that may not read the repository; this call then raises.
            self._send("GET", f"{self._repo}/git/commits/{commit}")
            return None
        return base64.b64decode(found["content"])

    def parents_of(self, commit: str) -> list[str]:
        return [one["sha"] for one in self._send("GET", f"{self._repo}/git/commits/{commit}").json().get("parents", [])]

    def put_comment(self, pull: int, marker: str, text: str) -> None:
        """Updates this token's own comment that starts with the marker. Anyone else may have copied the marker."""
        login, body = self._login(), {"body": f"{marker}\n{text}"}
        for comment in self._pages(f"{self._repo}/issues/{pull}/comments?per_page=100"):
            author = comment.get("user") or {}
            ours = author.get("login") == login if login else author.get("type") == "Bot"
            if ours and (comment.get("body") or "").startswith(marker):
                self._send("PATCH", f"{self._repo}/issues/comments/{comment['id']}", body)
                return
        self._send("POST", f"{self._repo}/issues/{pull}/comments", body)

    @property
    def _repo(self) -> str:
        return f"{self.url}/repos/{self.repository}"

    def _login(self) -> str | None:
        """None for the token of a workflow or an app, which may not ask who it is."""
        try:
            return str(self._send("GET", f"{self.url}/user").json()["login"])
        except RefusedError as error:
            if error.status not in (403, 404):
                raise
            return None

    def _pages(self, url: str) -> Iterator[dict[str, Any]]:
        for _ in range(_MOST_PAGES):
            response = self._send("GET", url)
            yield from response.json()
            url = response.links.get("next", {}).get("url", "")
            if not url.startswith(f"{self.url}/"):  # the token goes to no other host
                return

    def _send(self, method: str, url: str, body: dict[str, str] | None = None) -> requests.Response:
        headers = {"Authorization": f"Bearer {self.token}", "Accept": "application/vnd.github+json"}
        try:
            response = requests.request(method, url, json=body, headers=headers, timeout=_SECONDS)
            if response.ok:
                response.json()  # a proxy's own page is no answer
        except requests.RequestException:
            raise RefusedError(None) from None
        if not response.ok:
            raise RefusedError(response.status_code)
        return response
