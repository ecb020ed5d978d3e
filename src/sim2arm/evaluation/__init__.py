"""Running a policy on unseen episodes, and what the results say about transfer."""
