# What TableGen writes for the compiler: the dialect, pass declarations, Python op classes.

