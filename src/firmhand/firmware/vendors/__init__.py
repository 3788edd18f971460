"""What an SVD does not say about a family of chips. The knowledge is in `families/`, as data."""

from firmhand.firmware.vendors.family import Family, ResetCause, family_of

__all__ = ["Family", "ResetCause", "family_of"]
