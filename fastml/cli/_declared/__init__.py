"""The commands' options and help. A command imports its work when it runs, so help is instant."""
