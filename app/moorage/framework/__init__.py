"""Running a profile's plugins: the scheduling cycle, preemption and explanations."""
