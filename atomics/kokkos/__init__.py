"""A Kokkos installation, its configuration, and the Kokkos Tools interface."""
