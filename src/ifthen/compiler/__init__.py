"""From a syntax tree to a problem: names are resolved, and statements become constraints."""
