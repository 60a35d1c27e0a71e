"""python -m gridbox.train.pretrain"""

from .recipes import main

main()
