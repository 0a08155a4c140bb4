"""Serving a tablet on the local network. Browsers give it no camera without HTTPS."""

import ipaddress
from urllib.parse import quote

import ifaddr
import segno

from speechread.errors import SpeechreadError
from speechread_server.gateway.certificates import kept_certificate
from speechread_server.settings import Settings

EVERY_ADDRESS = "0.0.0.0"
VIRTUAL_ADAPTERS = ("docker", "br-", "veth", "virbr", "vmnet", "utun", "tun")
# On Windows an adapter's name is a UUID, and its description says what it is.
VIRTUAL_ON_WINDOWS = ("virtual", "vpn", "tap-windows", "tunnel", "wintun", "wireguard", "tailscale", "zerotier")


def for_the_network(settings: Settings) -> Settings:
    if settings.api_key and not settings.admin_key:
        raise SpeechreadError("invalid_request", "A tablet needs the admin key to teach. Set SPEECHREAD_ADMIN_KEY too.")
    host = settings.host if "host" in settings.model_fields_set else EVERY_ADDRESS
    certificate = settings.certificate or kept_certificate(_addresses(host))
    return settings.model_copy(update={"host": host, "certificate": certificate})


def show_pairing(settings: Settings, port: int) -> None:
    """On standard output, apart from the log. The key follows "#", so that browsers never send it in an address."""
    key = settings.admin_key[0].get_secret_value()
    links = [
        f"https://{f'[{host}]' if ':' in host else host}:{port}/#key={quote(key, safe='')}"
        for host in _addresses(settings.host)
    ]
    print("Scan this with the tablet, and accept the browser's warning about the certificate once.")
    print("An iPad may also need the certificate installed. The page then shows how.")
    print("Whoever has this code can use the server and watch its recordings.")
    segno.make(links[0]).terminal(compact=True)
    print(*links, sep="\n", flush=True)


def _addresses(host: str) -> list[str]:
    """The likeliest to be on the home or office network first."""
    if host not in (EVERY_ADDRESS, "::"):
        return [host]
    adapters = sorted(ifaddr.get_adapters(), key=_is_virtual)
    found = [ipaddress.ip_address(each.ip) for adapter in adapters for each in adapter.ips if isinstance(each.ip, str)]
    return [str(address) for address in sorted(found, key=lambda address: (address.is_loopback, address.is_link_local))]


def _is_virtual(adapter: ifaddr.Adapter) -> bool:
    name = adapter.nice_name.lower()
    return name.startswith(VIRTUAL_ADAPTERS) or any(word in name for word in VIRTUAL_ON_WINDOWS)
