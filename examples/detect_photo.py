"""Find the objects in a photo, and draw them over the grid: python detect_photo.py [photo.jpg]"""

import sys
from pathlib import Path

from gridbox import Detector

photo = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent / "astronaut.jpg"
found = Detector.from_pretrained().detect(photo)
print(found.to_json())
found.draw(grid=True).save("found.png")
