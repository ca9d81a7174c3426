"""Model bundles. The shipped ones lie beside this file."""

from pyforensics.models.bundle import CHECK_KINDS, SHIPPED, Bundle, shipped_kinds

PROBE = SHIPPED / "probe.jpg"  # a small splice, on which models, calibrations and devices are checked

__all__ = ["CHECK_KINDS", "PROBE", "SHIPPED", "Bundle", "shipped_kinds"]
