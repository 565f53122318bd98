"""Tests the tests, by planting faults in the library."""
