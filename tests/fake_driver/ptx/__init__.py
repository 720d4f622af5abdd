"""The stand-in's PTX compiler: `syntax` reads PTX, `translate` writes C++, and `semantics.h` says what that does."""
