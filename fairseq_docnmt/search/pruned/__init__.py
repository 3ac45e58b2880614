"""The pruned search on a CPU. It computes one row for each living hypothesis, and takes in sentences as others end."""
