"""Key-value stores, which sum gradients and share weights between devices and machines."""

from mlarr.kvstore.base import KVStoreBase, TestStore, create
from mlarr.kvstore.kvstore import KVStore

__all__ = ["KVStore", "KVStoreBase", "TestStore", "create"]
