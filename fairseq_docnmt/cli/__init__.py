"""One module per `docnmt` command. Each imports torch only once it runs."""
