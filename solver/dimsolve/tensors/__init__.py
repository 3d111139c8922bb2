"""What a compiler does with the answers: tensors, branches, run-time checks, advice and interchange."""
