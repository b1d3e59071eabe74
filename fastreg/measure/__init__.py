"""Cases, timing, peers, stored results and statistics."""
