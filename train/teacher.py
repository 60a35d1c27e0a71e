"""DINOv2 as a teacher for a tuned trunk, after FitNets (Romero et al., 2015).

A few thousand photos' boxes alone would pull the trunk towards their labels. Predicting DINOv2's
features at each place teaches it about everything else in them. The teacher sees each photo once,
in the plain view, and its map is resampled for the others.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridbox.model.boxes import cell_centers

from .data import Photo
from .features import CachedView, cached_views, read_levels
from .progress import Reporter
from .seam import Seam
from .start import bare_base

WIDTH = 384  # the last channels of the DINOv2 trunk's map: its last layer
WEIGHT = 32.0  # gives the trunk a gradient a quarter the size of the detection loss's


class Teacher(nn.Module):
    """The loss of a small MLP that guesses the teacher's features from the trunk's top two levels."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        inputs = sum(channels[-2:])
        self.guess = nn.Sequential(
            nn.BatchNorm2d(inputs), nn.Conv2d(inputs, WIDTH, 1), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 1)
        )
        self.maps: dict[Photo, CachedView] = {}

    @contextmanager
    def looking_at(self, photos: Sequence[Photo], report: Reporter) -> Iterator[None]:
        """Cache the teacher's map of each photo, and hold the maps for the block."""
        dinov2 = bare_base("dinov2").to(next(self.parameters()).device)
        with cached_views(dinov2, Seam(), photos, 1, report) as plain:
            self.maps = {cached.view.photo: cached for cached in plain}
            yield

    def forward(self, levels: list[Tensor], chosen: Sequence[CachedView], step: int) -> Tensor:
        """Each step asks for one cell in four of the finer level, which makes both levels one size."""
        row, column = divmod(step % 4, 2)
        finer, top = levels[-2:]
        guessed = self.guess(torch.cat([finer[:, :, row::2, column::2], top], dim=1))
        side = finer.shape[2]
        points = (cell_centers(side) / side).view(side, side, 2)[row::2, column::2].numpy()
        places = top.new_tensor(np.stack([cached.view.in_photo(points) for cached in chosen]))
        (maps,) = read_levels([self.maps[cached.view.photo] for cached in chosen], top.device)
        wanted = F.grid_sample(maps[:, -WIDTH:], 2 * places.float() - 1, "bilinear", "border", False)
        return WEIGHT * F.smooth_l1_loss(guessed.float(), wanted, beta=2.0)
