"""From a graph to a loaded kernel. Only a cache miss imports MLIR."""
