"""Where the server listens and how browsers reach it."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import Any

Address = IPv4Address | IPv6Address


@dataclass(frozen=True)
class Network:
    listen: Address
    origin: str  # As browsers send it, such as https://photos.example.org. Empty if there is none.
    proxy: Address | None  # Whose X-Forwarded-* headers are believed. An https origin always has one.

    @property
    def is_shared(self) -> bool:
        """Whether people on other machines can reach the server."""
        return bool(self.origin or self.proxy) or not self.listen.is_loopback

    @property
    def listen_host(self) -> str:
        return f"[{self.listen}]" if self.listen.version == 6 else str(self.listen)

    @property
    def waitress_options(self) -> dict[str, Any]:
        """With these waitress sets the request's scheme and client address from the proxy's headers."""
        if self.proxy is None:
            return {}
        return {
            "trusted_proxy": str(self.proxy),
            "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-proto"},
        }
