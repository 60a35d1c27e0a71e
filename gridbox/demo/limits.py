"""What the page accepts. docs/limits.md lists the same numbers."""

MB = 10**6

MAX_PHOTO_MB = 300
MAX_ZIP_MB = 2500  # packed or unpacked; more than a project, so that a downloaded one always loads
MAX_ZIP_FILES = 25_000
MAX_INCOMING_MB = 5000  # of all the uploads that are under way
MAX_JSON_MB = 30

MAX_PHOTOS = 10_000
MAX_BOXES = 200_000
MAX_MODELS = 10
MAX_PROJECT_MB = 2000
MAX_PROJECTS = 1000
MAX_ALL_PROJECTS_MB = 20_000
KEEP_HOURS = 24  # on a public server, after the last visit

MAX_TRAINING_SECONDS = 600
MAX_WAITING_TRAININGS = 20
MAX_MODEL_MB = 200
MAX_HUB_CALLS = 8
