"""An evaluation's files: report.json, its page, JUnit and saved cases."""
