"""Reading images and changing their geometry, for `nd` and `np` arrays alike."""

from mlarr.image._codecs import *
from mlarr.image._cropping import *
from mlarr.image._rotation import *
