"""The folder that scikit-build-core puts on CMAKE_MODULE_PATH, by the entry point `cmake.module`.

scikit-build-core also takes settings from the entry-point group `scikit-build-core.config.default`.
We cannot use that group: pkg_resources, and with it pip on Python 3.10, refuses a package that
has a hyphen in the name of a group.
"""
