"""Pure builders of the objects that a profile needs."""
