"""Which instructions each atomic of a C++ library compiles to. Nothing is run."""
