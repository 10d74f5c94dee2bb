"""HTTPS to servers that offer only ciphers which Python leaves out."""

from typing import Any

from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context


class DefaultCiphersAdapter(HTTPAdapter):
    """Offers OpenSSL's default ciphers, as curl does.

    It still needs TLS 1.2 or later, and a trusted certificate that names the host.
    """

    def __init__(self) -> None:
        super().__init__()
        self._context = create_urllib3_context(ciphers="DEFAULT")

    def build_connection_pool_key_attributes(self, *given: Any, **named: Any) -> Any:
        host, options = super().build_connection_pool_key_attributes(*given, **named)
        return host, {**options, "ssl_context": self._context}
