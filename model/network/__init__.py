"""The network in PyTorch: trunk, neck, head, and the decoding of its boxes."""
