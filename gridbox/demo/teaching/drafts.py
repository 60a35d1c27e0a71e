"""Keeps a project's drafts fresh. `step` does the one most useful thing, and a background thread repeats it."""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gridbox.errors import USER_ERRORS
from gridbox.model.inference.detections import Detections
from gridbox.model.store.owlvit import MEGABYTES

from ..messages import visitor_message
from ..project.contents import Box, Entry
from ..project.folder import Project

Drafter: Any = None
class Drafts:
    def __init__(self, project): self.focus=""
    def status(self, since): return {"state":"idle","clock":0,"photos":{},"text":"","best":None}
    def step(self, only_urgent): return False
    def rest(self): pass
    def shown_on(self, photo): return photo.boxes
