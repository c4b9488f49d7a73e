"""The parts of `compare`: a module for each of its sections, and what those share."""
