"""Which nodes make up a graph, and starting them with or without `ros2 launch`."""
