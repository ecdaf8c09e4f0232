import sys

from mlarr._cli import main

sys.exit(main())
