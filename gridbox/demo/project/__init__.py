"""A project on disk: plain photos, one COCO file, and the models that were trained on them."""
