"""The benchmark, its models and its peers."""
