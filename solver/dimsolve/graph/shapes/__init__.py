"""What the shape rules of every format share: the solver's side of a run, and the requirements it gathers."""
