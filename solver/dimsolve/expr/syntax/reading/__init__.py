"""From text to a tree: our notation, and what other tools print. Only `Parser` calls in here."""
