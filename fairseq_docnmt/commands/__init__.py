"""What fairseq's own commands do differently once they have loaded this plugin."""
