"""The certificate of `serve --lan`, and the authority that a tablet installs in order to trust it.

Installing an authority is a risk, so this one is constrained to the server's own names, and its key is never stored:
having signed one certificate, it can sign no other.
"""

import datetime
import ipaddress
import socket
from pathlib import Path

import platformdirs
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from speechread.atomic_files import write_atomically
from speechread.errors import SpeechreadError

# Apple's devices refuse a certificate that lasts longer than 825 days.
LIFE, RENEW_BEFORE = datetime.timedelta(days=800), datetime.timedelta(days=60)
SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


def kept_certificate(hosts: list[str]) -> Path:
    """The same one from start to start, so that the tablet's trust lasts, unless the machine's address has changed."""
    path, now = platformdirs.user_config_path("speechread") / "certificate.pem", datetime.datetime.now(datetime.UTC)
    try:
        if path.exists() and authority_in(path):
            kept = x509.load_pem_x509_certificate(path.read_bytes())
            names = kept.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            if _name(hosts[0]) in list(names) and kept.not_valid_after_utc > now + RENEW_BEFORE:
                return path
        # A kind of name that the constraints do not mention would be free, so both kinds are always there.
        own = dict.fromkeys([*hosts, "127.0.0.1", "localhost", f"{socket.gethostname()}.local"])
        write_atomically(path, _chain([_name(host) for host in own if host.isascii()], now), mode=0o600)
    except (OSError, ValueError) as error:
        raise SpeechreadError(
            "invalid_request", f"{path} cannot hold a certificate ({error}). Give one with --certificate."
        ) from None
    return path


def authority_in(path: Path) -> bytes | None:
    """The name-constrained authority that ends the file's chain, as DER. No other is offered for installing."""
    last = x509.load_pem_x509_certificates(path.read_bytes())[-1]
    is_constrained = any(isinstance(each.value, x509.NameConstraints) for each in last.extensions)
    return last.public_bytes(Encoding.DER) if is_constrained and last.issuer == last.subject else None


def _chain(names: list[x509.GeneralName], now: datetime.datetime) -> bytes:
    """The server's certificate, the authority's, and the server's key, as PEM."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    # A device that has installed several lists them by this name.
    issuer = _subject(f"speechread authority {now:%Y-%m-%d %H:%M:%S}")

    def begun(subject: x509.Name, key: ec.EllipticCurvePublicKey) -> x509.CertificateBuilder:
        return (
            x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + LIFE)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
        )

    permitted = [
        x509.IPAddress(ipaddress.ip_network(name.value)) if isinstance(name, x509.IPAddress) else name for name in names
    ]
    authority = (
        begun(issuer, authority_key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(SIGNS_CERTIFICATES, critical=True)
        .add_extension(x509.NameConstraints(permitted, None), critical=True)
    )
    server = begun(_subject("speechread server"), server_key.public_key()).add_extension(
        x509.SubjectAlternativeName(names), critical=False
    )
    chain = (each.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM) for each in (server, authority))
    return b"".join(chain) + server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
