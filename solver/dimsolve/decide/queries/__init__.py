"""The questions: verdicts, extremes, strides, short forms and explanations."""
