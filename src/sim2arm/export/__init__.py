"""A policy as an ONNX model, made by tracing the very code that runs on the robot."""
