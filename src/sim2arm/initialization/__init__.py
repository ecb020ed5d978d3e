"""What `sim2arm init` chooses for an arm of which only the URDF is known."""
