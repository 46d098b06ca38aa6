"""Every figure in docs/performance.md. `make bench ONLY="analysis scale"` runs some."""
