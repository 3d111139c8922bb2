"""Named tensors, their element types, shape algebra and `bind`."""
