from .model import Detections as Detections
from .model import Detector as Detector
from .model import Predictor as Predictor

__version__: str
