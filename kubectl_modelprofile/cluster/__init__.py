"""Commands that work with a cluster, through kubectl."""
