"""foldwise and its peers, each as a function that takes a meter and runs a search."""
