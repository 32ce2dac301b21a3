"""Planning a whole gang on a fork. The extender, what-ifs and commits all use it."""
