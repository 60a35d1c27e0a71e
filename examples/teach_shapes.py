"""Teach a detector three shapes from generated pictures, and try it on a new one."""

from pathlib import Path

from gridbox.train import fit
from gridbox.train.scenes import draw_scene, write_scenes

detector = fit(write_scenes(Path("shapes"), count=60), out="shapes-model", seconds=12, overwrite=True)
picture, _ = draw_scene(seed=1000)
found = detector.detect(picture)
print(found.labels)
found.draw().save("found.png")
