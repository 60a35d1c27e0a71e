"""What goes on behind Teach: each visitor's workspace, its drafts, and its trainings."""
