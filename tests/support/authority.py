"""A throwaway certificate authority, and a server's certificate from it."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.keys import private_pem


def certificates_for(host):
    """The authority's certificate, and the server's with its key, as PEM."""
    authority, server = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def issued(name, key, *extensions):
        now = datetime.now(UTC)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={word}") for word in ("authority", name))
        days = now - timedelta(days=1), now + timedelta(days=2)
        made = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *days)
        # Python demands the keys' identifiers from 3.13 on.
        made = made.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        made = made.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()), False)
        for extension in extensions:
            made = made.add_extension(extension, True)
        return made.sign(authority, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()

    signs_certificates = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    address = x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
    root = issued("authority", authority, x509.BasicConstraints(True, None), signs_certificates)
    return root, issued("server", server, x509.SubjectAlternativeName([address])) + private_pem(server).decode()
