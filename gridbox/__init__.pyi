from .model import Detections as Detections
from .model import Detector as Detector

__version__: str
