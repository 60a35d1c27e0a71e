"""The Space's entry: builds the page and launches it."""

from gridbox.demo import launch

if __name__ == "__main__":
    launch()
