"""Where models are kept: a folder, the Hub, and their card."""
