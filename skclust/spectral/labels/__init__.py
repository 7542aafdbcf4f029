"""From a graph to labels: the candidates, the choice among them, and the limits on size."""
