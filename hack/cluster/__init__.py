"""A real, throwaway Kubernetes that needs no Docker engine and no registry."""
