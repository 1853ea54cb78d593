"""A site's certificate authority, with RFC 3820 proxies and CRLs."""
import datetime
import ipaddress
import itertools

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .service import run

PEM = serialization.Encoding.PEM
DAY = datetime.timedelta(days=1)
PROXY_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
INHERIT_ALL, INDEPENDENT = 1, 2
serials = itertools.count(1000)


class Holder:
    """A key and its chain, saved together in one file. The name is in RFC 2253's order."""

    def __init__(self, folder, name, issuer=None, days=90, extensions=(), chain=b"", signs=False):
        self.folder, self.key, self.serial = folder, ec.generate_private_key(ec.SECP256R1()), next(serials)
        self.name = x509.Name.from_rfc4514_string(name)
        now, signer = datetime.datetime.utcnow(), issuer or self
        builder = x509.CertificateBuilder(
            signer.name, self.name, self.key.public_key(), self.serial, now - 9 * DAY, now + days * DAY
        )
        for extension in (x509.BasicConstraints(signs or issuer is None, None), *extensions):
            builder = builder.add_extension(extension, critical=not isinstance(extension, x509.SubjectAlternativeName))
        self.chain = builder.sign(signer.key, hashes.SHA256()).public_bytes(PEM) + chain
        self.intermediates = self.chain if signs else b""
        self.file = folder / f"{self.serial}.pem"
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self.file.write_bytes(self.chain + key)
        self.file.chmod(0o600)

    def issue(self, name, days=90):
        return Holder(self.folder, name, self, days, chain=self.intermediates)

    def subordinate(self, name):
        return Holder(self.folder, name, self, chain=self.intermediates, signs=True)

    def issue_for_loopback(self):
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        return Holder(self.folder, "CN=host", self, extensions=[names])

    def proxy(self, policy=INHERIT_ALL, days=1):
        info = x509.UnrecognizedExtension(PROXY_INFO, bytes.fromhex("300c300a06082b060105050715") + bytes([policy]))
        return Holder(self.folder, f"CN={next(serials)},{self.name.rfc4514_string()}", self, days, [info], self.chain)

    def install(self, folder, revoked=(), crl_days=5):
        """As an authority, in a hashed folder."""
        folder.mkdir(exist_ok=True)
        hashed = run("openssl", "x509", "-noout", "-hash", "-in", self.file).stdout.strip()
        (folder / f"{hashed}.0").write_bytes(self.chain)
        now = datetime.datetime.utcnow()
        entries = [x509.RevokedCertificateBuilder(holder.serial, now - DAY).build() for holder in revoked]
        crl = x509.CertificateRevocationListBuilder(self.name, now - 9 * DAY, now + crl_days * DAY, [], entries)
        (folder / f"{hashed}.r0").write_bytes(crl.sign(self.key, hashes.SHA256()).public_bytes(PEM))
        return folder / f"{hashed}.0"
