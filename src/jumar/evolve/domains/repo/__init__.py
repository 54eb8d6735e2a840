"""Issues in real repositories, answered with a patch."""
