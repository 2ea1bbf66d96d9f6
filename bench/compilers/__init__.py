"""Puts litegpu's kernels through real GPUs' compilers, which need no GPU."""
