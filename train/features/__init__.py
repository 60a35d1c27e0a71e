"""The cache pass: views of each photo, through the frozen part of the network, to disk."""
