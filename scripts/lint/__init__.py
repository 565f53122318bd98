"""Runs clang-tidy on batches of sources.

clang-tidy spends about ten seconds a file on the standard library's headers, however short the
file is, so sources with the same flags are linted together.
"""
