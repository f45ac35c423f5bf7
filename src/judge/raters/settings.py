"""A judge: a GGUF file on this machine, or a model behind an OpenAI-compatible server."""

import ipaddress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from corpora.settings import Count, Settings


class Judge(Settings):
    """A language model that rates texts."""

    gguf: str | None = None
    """A GGUF file, or hf://OWNER/NAME/FILE, which llama-cpp-python runs here."""
    url: str | None = None
    """A server's base URL, such as http://127.0.0.1:8080/v1."""
    model: str | None = None
    """The server's name for the model."""
    name: str | None = None
    """What tables call this judge; the file's or model's name if absent."""
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The environment variable that holds the server's API key. Without it, no key is sent."""
    concurrency: int = Field(default=4, ge=1, le=1024)
    """Requests in flight to a server."""
    requests_per_minute: float | None = Field(default=None, gt=0)
    """The most requests to send to a server."""
    remote: bool = False
    """Treat a loopback URL as another machine's, as for a tunnel."""
    context: Count = Field(default=4096, ge=256)
    """For a GGUF: the longest prompt, in tokens."""
    min_probability: float = Field(default=0.1, ge=0, le=1)
    """An answer that puts less than this on the five scores is missing, not rescaled."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.gguf is None) == (self.url is None):
            raise ValueError("give either gguf, or url and model")
        if self.url:
            parts = urlsplit(self.url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("url must look like http://127.0.0.1:8080/v1")
            if parts.username or parts.password or parts.query:
                raise ValueError(
                    "url must hold no key. Put it in a variable, and set key_variable."
                )
            if not self.model:
                raise ValueError("a server needs `model`; there is no default")
        return self

    @property
    def label(self) -> str:
        return self.name or (Path(self.gguf).stem if self.gguf else str(self.model))

    @property
    def is_remote(self) -> bool:
        """Whether texts would leave this machine."""
        if not self.url:
            return False
        host = urlsplit(self.url).hostname or ""
        try:
            return self.remote or not ipaddress.ip_address(host).is_loopback
        except ValueError:
            return self.remote or host != "localhost"
