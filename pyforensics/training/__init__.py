"""Training. Needs the `train` extra; inference never imports it."""
