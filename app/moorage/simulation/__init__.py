"""What-ifs: what a cluster would do with some objects. Nothing here can write to a store."""
