"""What a context holds: symbols, the four stores, other facts, and the trail that undoes them."""
