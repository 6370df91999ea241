"""Makes the wheel and the archive for C++ programs. Start at __main__.py, or for pip at backend.py."""
