"""The label formats, each with its reader beside its writer."""
