import ipaddress
import ssl

import httpx
import pytest
from cryptography import x509

from speechread_server.gateway.certificates import authority_in, kept_certificate
from tests.support.servers import server_in_threads


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path)
    return kept_certificate(["192.168.1.5"])


def test_the_authority_is_good_for_this_server_alone(path):
    constraints = x509.load_der_x509_certificate(authority_in(path)).extensions.get_extension_for_class(
        x509.NameConstraints
    )
    *permitted, own_name = (name.value for name in constraints.value.permitted_subtrees)
    assert constraints.critical and own_name.endswith(".local")
    assert permitted == [*map(ipaddress.ip_network, ("192.168.1.5", "127.0.0.1")), "localhost"]
    assert path.read_text().count("BEGIN PRIVATE KEY") == 1


def test_a_device_needs_no_key_to_fetch_the_authority_and_then_trusts_the_server(tmp_path, path):
    with server_in_threads(models=tmp_path / "models", certificate=path, admin_key="secret") as server:
        url = f"https{server.url[4:]}"
        served = httpx.get(f"{url}/authority.crt", verify=ssl.create_default_context(cafile=path)).content
        trust = ssl.create_default_context(cadata=served)
        trust.verify_flags |= ssl.VERIFY_X509_STRICT
        assert served == authority_in(path) and httpx.get(f"{url}/healthz", verify=trust).is_success


def test_a_certificate_without_an_authority_is_not_offered_and_is_replaced(path):
    path.write_text(path.read_text().partition("-----END CERTIFICATE-----")[0] + "-----END CERTIFICATE-----\n")
    assert authority_in(path) is None
    assert authority_in(kept_certificate(["192.168.1.5"]))
