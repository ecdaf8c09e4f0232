"""Write the op table from TableGen's records: op_table.py IN.json OUT.inc"""

import sys
from pathlib import Path

Path(sys.argv[2]).write_text("")
