from .data import Dataset as Dataset
from .data import Photo as Photo
from .datasets import read_dataset as read_dataset
from .evaluation import Scores as Scores
from .evaluation import evaluate as evaluate
from .fitting import fit as fit
from .progress import Progress as Progress
from .recipe import Recipe as Recipe
