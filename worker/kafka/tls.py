"""TLS contexts from PEM files, with errors that name the file at fault."""

import ssl
from pathlib import Path

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings import Secret


def tls_context(
    ca: Path | None, cert: Path | None, key: Path | None, key_password: Secret | None = None
) -> ssl.SSLContext:
    """Verifies the server's certificate and name, against `ca` alone if it is given."""
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise DriftnestError(
            f"The CA file {ca} cannot be used ({error.strerror}). Give a PEM file of certificates."
        ) from None
    # Python 3.13 turns this on. librdkafka does not, and both must accept the same brokers.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(cert, key, key_password.reveal() if key_password else "")
        except OSError as error:
            raise DriftnestError(
                f"The client certificate {cert} and its key {key} cannot be used ({error.strerror}). "
                "Give PEM files that belong together, and the key's password if it has one."
            ) from None
    return context
