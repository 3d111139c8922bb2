"""The dimsolve service and command line."""
