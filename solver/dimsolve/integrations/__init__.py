"""dimsolve inside other compilers. Each module imports its compiler, so none is imported here."""
