"""Studies: methods x settings x seeds on a contextual task, and what they show."""
