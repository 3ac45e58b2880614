"""JSON and YAML files that hold the strings of a program."""
