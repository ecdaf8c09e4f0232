import sys

from mlarr.compat._run import main

main(sys.argv[1:])
