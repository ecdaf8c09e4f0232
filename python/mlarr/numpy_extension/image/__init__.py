"""Ops on images of shape (height, width, channels), and on batches of them.

Integer results are rounded, and clipped to their dtype. A random op draws once for a whole batch.
`interp` is 0 for nearest, 1 for linear, 2 for cubic, 3 for area and 4 for Lanczos interpolation, as
in OpenCV; 9 takes cubic to enlarge, area to shrink and else linear; 10 takes any of the five.
"""

from mlarr.numpy_extension.image._color import *
from mlarr.numpy_extension.image._geometry import *
