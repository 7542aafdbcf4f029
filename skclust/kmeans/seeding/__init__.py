"""Starting centres, and the samples that they are chosen from."""
