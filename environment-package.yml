# What ./dev package needs beside the toolchain. It adds the Python that the wheel is for, whose headers it compiles with.
name: lechwe-package
channels:
  - conda-forge
dependencies:
  - patchelf=0.19
  - pyproject-metadata=0.12
  - wheel=0.48
