"""The two detectors. Each turns a `Scene` into a `Finding`."""
