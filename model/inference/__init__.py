"""From a photo to its detections, on NumPy and a compiled runtime."""
