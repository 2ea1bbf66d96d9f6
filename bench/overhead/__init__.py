"""The time that a warm call spends in the library."""
