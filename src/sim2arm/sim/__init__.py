"""Two simulators with one interface, around one model of the motors and sensors."""
