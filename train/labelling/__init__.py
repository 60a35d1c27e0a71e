"""Drafts of labels: from names, and from the photos that a person has corrected."""
