"""The parts of `litegpu.comparison`: the oracle, the measures and the check of each node."""
