"""Tasks whose dynamics depend on hidden parameters: the BDR paper's three, and users' own."""
