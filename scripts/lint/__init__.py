"""Runs clang-tidy on batches of sources.

clang-tidy spends seconds a file on reading headers, however short the file is, so sources with the
same flags are linted together.
"""
