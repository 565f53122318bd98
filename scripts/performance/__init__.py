"""Makes the measured part of the performance page. See docs/performance.md."""
