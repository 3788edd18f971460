"""firmhand beside other tools, on the same simulated boards. See docs/performance.md."""
