"""Model servers over HTTP: one module for each kind, and what they share."""
