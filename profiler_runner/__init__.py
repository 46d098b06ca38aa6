"""The three stages of a run: prepare, the recorder, and publish."""
