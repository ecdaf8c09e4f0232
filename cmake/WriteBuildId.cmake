# Writes a hash of BINARY to OUTPUT. The kernel cache is keyed by it.
file(SHA256 "${BINARY}" hash)
string(SUBSTRING "${hash}" 0 32 hash)
file(WRITE "${OUTPUT}.new" "${hash}")
file(RENAME "${OUTPUT}.new" "${OUTPUT}")
