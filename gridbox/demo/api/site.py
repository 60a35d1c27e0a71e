"""What the routes share, and how each finds its visitor's workspace."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request

from ..models import Models
from ..teaching.workers import Workers
from ..teaching.workspace import Workspace
from ..teaching.workspaces import KEY, Workspaces


@dataclass(frozen=True)
class Site:
    models: Models
    workspaces: Workspaces
    workers: Workers
    is_public: bool  # it listens beyond loopback
    is_space: bool
    has_sign_in: bool


async def _site(request: Request) -> Site:
    return request.app.state.site


async def visitor_key(x_gridbox_visitor: Annotated[str, Header()] = "") -> str:
    """A header, since a Space's frame may get no cookies, and a form on another site cannot set one."""
    if not KEY.fullmatch(x_gridbox_visitor):
        raise PermissionError("This request did not come from the page. Reload it.")
    return x_gridbox_visitor


CurrentSite = Annotated[Site, Depends(_site)]
VisitorKey = Annotated[str, Depends(visitor_key)]


def _workspace(site: CurrentSite, key: VisitorKey) -> Workspace:
    return site.workspaces.find(key)


CurrentWorkspace = Annotated[Workspace, Depends(_workspace)]
