"""The stand-in Hub as an OpenID provider, for a visitor who is signed in there and has agreed.

Written from `gradio/oauth.py`, and from what Authlib asks of a provider.
"""

import base64
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from fake_hub import FakeHub, Handler
from joserfc import jwk, jwt

CLIENT_ID, CLIENT_SECRET, CODE = "the-space", "its-secret", "one-time-code"


class SignInHub(FakeHub):
    def __init__(self):
        self.key = jwk.RSAKey.generate_key(2048, auto_kid=True)
        self.asked = {}  # the query of the last request to authorise
        super().__init__(SignInHandler)


class SignInHandler(Handler):
    def do_GET(self):
        hub, address = self.server, urlsplit(self.path)
        if address.path == "/.well-known/openid-configuration":
            ends = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "jwks"}
            return self.reply(
                200, {"issuer": hub.url, **{key: f"{hub.url}/oauth/{end}" for key, end in ends.items()}}
            )
        if address.path == "/oauth/jwks":
            return self.reply(200, {"keys": [hub.key.as_dict(private=False)]})
        if address.path == "/oauth/authorize":
            hub.asked = dict(parse_qsl(address.query))
            answer = urlencode({"code": CODE, "state": hub.asked["state"]})
            return self.reply(302, headers={"Location": f"{hub.asked['redirect_uri']}&{answer}"})
        return super().do_GET()

    def do_POST(self):
        if self.path != "/oauth/token":
            return super().do_POST()
        hub, form, now = self.server, dict(parse_qsl(self.body().decode())), int(time.time())
        credentials = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if (self.headers["Authorization"], form["code"]) != (f"Basic {credentials}", CODE):
            return self.reply(401, {"error": "invalid_client"})
        claims = {
            "iss": hub.url,
            "aud": CLIENT_ID,
            "iat": now,
            "exp": now + 3600,
            "nonce": hub.asked["nonce"],
        }
        user = {"sub": "1", "name": "Me", "preferred_username": "me", "profile": hub.url, "picture": ""}
        identity = jwt.encode({"alg": "RS256", "kid": hub.key.kid}, claims | user, hub.key)
        tokens = {"access_token": hub.token, "id_token": identity}
        return self.reply(200, tokens | {"token_type": "bearer", "expires_in": 3600})
