"""Reading logs: CSV files and ROS 2 bags."""
