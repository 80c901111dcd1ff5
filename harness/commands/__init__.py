"""One module per `ukern` command. Its docstring is the help; it defines `configure` and `run`."""
