"""Everything that talks to the API server, or remembers what it said."""
