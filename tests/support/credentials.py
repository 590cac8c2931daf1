"""Signing files with Content Credentials, under an authority that is made on the spot."""

import io
from datetime import UTC, datetime, timedelta

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"
_PEM = serialization.Encoding.PEM
_OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "builder": {"thumbnail": {"enabled": False}},
}


class Authority:
    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("Test Root")
        self.pem = self._certify(self._key, self._name, is_authority=True)

    def sign(
        self,
        path,
        *,
        signer="Example Studio",
        generator="Example Maker",
        source="trainedAlgorithmicMedia",
        parent=None,
        component=None,
        remote_url=None,
        ocsp_url=None,
    ):
        """In place. With `remote_url` the file only names its manifest, which is returned."""
        key = ec.generate_private_key(ec.SECP256R1())
        chain = self._certify(key, _name(signer), ocsp_url=ocsp_url) + self.pem
        secret = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        manifest = {"claim_generator_info": [{"name": generator, "version": "2.0"}]}
        if not parent:
            created = {"action": "c2pa.created", "digitalSourceType": SOURCE_TYPES + source}
            manifest["assertions"] = [{"label": "c2pa.actions", "data": {"actions": [created]}}]
        signed = io.BytesIO()
        with (
            c2pa.Context.from_dict(_OFFLINE) as context,
            c2pa.Signer.from_info(c2pa.C2paSignerInfo("es256", chain, secret, None)) as pen,
            c2pa.Builder(manifest, context=context) as builder,
        ):
            if parent:
                builder.set_intent(c2pa.C2paBuilderIntent.EDIT)
                with parent.open("rb") as file:
                    builder.add_ingredient({"relationship": "parentOf"}, parent.suffix[1:], file)
            if component:
                with component.open("rb") as file:
                    about = {"relationship": "componentOf"}
                    builder.add_ingredient(about, component.suffix[1:], file)
            if remote_url:
                builder.set_remote_url(remote_url)
                builder.set_no_embed()
            store = builder.sign(pen, path.suffix[1:], io.BytesIO(path.read_bytes()), signed)
        path.write_bytes(signed.getvalue())
        return store if remote_url else path

    def _certify(self, key, name, *, is_authority=False, ocsp_url=None):
        now = datetime.now(UTC)
        usage = [not is_authority, *[False] * 4, is_authority, is_authority, False, False]
        builder = (
            x509.CertificateBuilder(self._name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(is_authority, None), True)
            .add_extension(x509.KeyUsage(*usage), True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False
            )
        )
        if not is_authority:
            purposes = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION])
            builder = builder.add_extension(purposes, False)
        if ocsp_url:
            responder = x509.AccessDescription(
                x509.AuthorityInformationAccessOID.OCSP, x509.UniformResourceIdentifier(ocsp_url)
            )
            builder = builder.add_extension(x509.AuthorityInformationAccess([responder]), False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _name(text):
    kinds = x509.NameOID.ORGANIZATION_NAME, x509.NameOID.COMMON_NAME
    return x509.Name([x509.NameAttribute(kind, text) for kind in kinds])
