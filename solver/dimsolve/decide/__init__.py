"""How facts are admitted and questions answered. `solver.Solver` is the door."""
