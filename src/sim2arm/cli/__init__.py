"""The `sim2arm` command: one module a subcommand, each importing late so that help is instant."""
