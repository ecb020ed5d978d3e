"""The page shell and the charts, for every report."""
