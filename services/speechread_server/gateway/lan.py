"""Serving a tablet on the local network. Browsers give it no camera without HTTPS."""

import datetime
import ipaddress
import socket
from pathlib import Path
from urllib.parse import quote

import ifaddr
import platformdirs
import segno
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from speechread.atomic_files import write_atomically
from speechread.errors import SpeechreadError
from speechread_server.settings import Settings

# Apple's devices refuse a certificate that lasts longer than 825 days.
LIFE, RENEW_BEFORE = datetime.timedelta(days=800), datetime.timedelta(days=60)
EVERY_ADDRESS = "0.0.0.0"
VIRTUAL_ADAPTERS = ("docker", "br-", "veth", "virbr", "vmnet", "utun", "tun")
# On Windows an adapter's name is a UUID, and its description says what it is.
VIRTUAL_ON_WINDOWS = ("virtual", "vpn", "tap-windows", "tunnel", "wintun", "wireguard", "tailscale", "zerotier")


def for_the_network(settings: Settings) -> Settings:
    if settings.api_key and not settings.admin_key:
        raise SpeechreadError("invalid_request", "A tablet needs the admin key to teach. Set SPEECHREAD_ADMIN_KEY too.")
    host = settings.host if "host" in settings.model_fields_set else EVERY_ADDRESS
    certificate = settings.certificate or _kept_certificate(_addresses(host))
    return settings.model_copy(update={"host": host, "certificate": certificate})


def show_pairing(settings: Settings, port: int) -> None:
    """On standard output, apart from the log. The key follows "#", so that browsers never send it in an address."""
    key = settings.admin_key[0].get_secret_value()
    links = [
        f"https://{f'[{host}]' if ':' in host else host}:{port}/#key={quote(key, safe='')}"
        for host in _addresses(settings.host)
    ]
    print("Scan this with the tablet, and accept the browser's warning about the certificate once.")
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


def _kept_certificate(hosts: list[str]) -> Path:
    """The same one from start to start, so that the tablet's trust lasts, unless the machine's address has changed."""
    path, now = platformdirs.user_config_path("speechread") / "certificate.pem", datetime.datetime.now(datetime.UTC)
    try:
        if path.exists():
            kept = x509.load_pem_x509_certificate(path.read_bytes())
            names = kept.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            if _name(hosts[0]) in list(names) and kept.not_valid_after_utc > now + RENEW_BEFORE:
                return path
        write_atomically(path, _self_signed([*hosts, "localhost", f"{socket.gethostname()}.local"], now), mode=0o600)
    except (OSError, ValueError) as error:
        raise SpeechreadError(
            "invalid_request", f"{path} cannot hold a certificate ({error}). Give one with --certificate."
        ) from None
    return path


def _self_signed(hosts: list[str], now: datetime.datetime) -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "speechread")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + LIFE)
        .add_extension(x509.SubjectAlternativeName([_name(host) for host in hosts if host.isascii()]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
