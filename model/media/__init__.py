"""Images, video and drawing, on NumPy and Pillow."""
