"""Capacity plans. Each proposes what-ifs, and gives only an answer that one of them bore out."""
