from .data.photos import Dataset as Dataset
from .data.photos import Photo as Photo
from .data.reader import read_dataset as read_dataset
from .evaluation.metrics import Scores as Scores
from .evaluation.metrics import evaluate as evaluate
from .fitting import fit as fit
from .progress import Progress as Progress
from .recipe import Recipe as Recipe
