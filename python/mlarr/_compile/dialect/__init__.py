"""Op classes. The build generates the module `mlarr` from the dialect's ODS records."""
