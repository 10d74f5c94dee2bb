"""Gets a token from ArcGIS for a user and a password."""

import re
from pathlib import Path
from urllib.parse import urljoin

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.imports.services.json_answers import read_json
from dsp_pipeline.imports.web import CHECK_LOGIN, BadAnswerError, Web

#: A token is tied to this name, which every request then gives as its Referer.
_CLIENT = "dsp-pipeline"


def generate_token(web: Web) -> str:
    """Logs in at the address that the server names for it, and returns the token."""
    address = web.address

    def read(body: Path, _: object) -> str:
        try:
            return str(read_json(body, "token")["token"])
        # This is not tried again, since a few wrong passwords lock an account.
        except BadAnswerError:
            raise ServiceError(
                f"{address.origin} refused the login. Nothing was changed. {CHECK_LOGIN}."
            ) from None

    info = re.sub(r"(?i)/rest/services/.*", "/rest/info", address.location)
    login = web.ask(lambda body, _: read_json(body, "authInfo"), info, {"f": "json"})["authInfo"]
    # A server names the folder of generateToken, and a portal names generateToken itself.
    named = re.sub(r"(/generateToken)?/?$", "", login.get("tokenServicesUrl") or "")
    url = urljoin(info, f"{named}/generateToken")
    if not named or (info.startswith("https:") and not url.startswith("https:")):
        raise ServiceError(
            f"{address.origin} offers no login over HTTPS. Give a token as DSP_IMPORT_TOKEN."
        )
    web.session.headers["Referer"] = _CLIENT
    form = {"username": address.username, "password": address.password or "", "f": "json"}
    return web.ask(read, url, form | {"client": "referer", "referer": _CLIENT}, post=True)
