"""The data of planning: the Build that CMake describes, and the Plan that is made for it."""
