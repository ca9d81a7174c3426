"""Plain float64 definitions of everything that the extension computes."""
