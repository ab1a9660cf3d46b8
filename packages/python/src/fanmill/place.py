"""Where a designer's calls run: here, with its providers, or on a deployment."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

from data_designer.config.default_model_settings import get_default_providers
from data_designer.config.models import ModelProvider
from pydantic import BaseModel


@dataclass(frozen=True)
class Remote:
    """A deployment on AWS, or `fanmill serve`. Without a token or `FANMILL_TOKEN`, requests are signed for AWS."""

    url: str
    token: str | None = field(default=None, repr=False)
    region: str | None = None

    def describe(self) -> dict[str, Any]:
        return {"remote": {name: value for name, value in asdict(self).items() if value is not None}}


class SecretResolver(Protocol):
    def resolve(self, secret: str) -> str: ...


@dataclass(frozen=True)
class Local:
    """What is None is left to the engine, which reads Data Designer's home folder."""

    model_providers: Sequence[ModelProvider] | None
    mcp_providers: Sequence[BaseModel] | None
    managed_assets_path: Path | None
    secret_resolver: SecretResolver | None

    def describe(self, providers_in_use: set[str]) -> dict[str, Any]:
        providers = self.model_providers or (get_default_providers() if self.secret_resolver else [])
        settings: dict[str, Any] = {
            "providers": [provider.model_dump(mode="json") for provider in providers],
            "mcp_providers": [provider.model_dump(mode="json") for provider in self.mcp_providers or []],
            "personas": self.managed_assets_path and self.managed_assets_path / "datasets",
        }
        entries = [*settings["providers"], *settings["mcp_providers"]]
        names = {entry["api_key"] for entry in entries if entry["name"] in providers_in_use and entry.get("api_key")}
        resolver = self.secret_resolver
        return {"providers": settings, "secrets": {name: resolver.resolve(name) for name in names} if resolver else {}}
