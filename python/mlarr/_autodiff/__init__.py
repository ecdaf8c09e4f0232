"""The tape. It orders kernels that the autodiff pass derived, and holds no formula."""
