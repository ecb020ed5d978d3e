"""The stop input and the interlock, which every arm's node has."""
