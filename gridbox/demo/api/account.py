"""Who is signed in with Hugging Face, on a Space.

Gradio hands this only to its own events, so we read its session. test_sign_in.py fails if that changes.
"""

import time
from typing import Any

from fastapi import Request


def signed_in_token(request: Request) -> str | None:
    return _sign_in(request).get("access_token")


def signed_in_name(request: Request) -> str | None:
    return _sign_in(request).get("userinfo", {}).get("preferred_username")


def _sign_in(request: Request) -> dict[str, Any]:
    found = request.session.get("oauth_info") or {}
    return found if found.get("expires_at", 0) > time.time() else {}
