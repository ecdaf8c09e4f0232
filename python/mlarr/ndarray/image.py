"""Operators on images, whose axes are (height, width, channels)."""

from mlarr.ndarray._functions import expose

__getattr__, __dir__ = expose(globals(), "_image_")
