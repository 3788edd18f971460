"""Who may do what: one check for every front end."""
