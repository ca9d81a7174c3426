"""Scoring against ground truth. Inference never imports this."""
