#!/bin/sh
# pip installs this in place of the command where that cannot be built.
echo "sharded: the command was not built, because CLI11, fmt 9, nlohmann_json or libarchive was missing.
Install them (apt install libcli11-dev libfmt-dev nlohmann-json3-dev libarchive-dev), and then the package again." >&2
exit 1
