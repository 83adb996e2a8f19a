"""The arm of James, Davison and Johns (2017): workcell, expert, demonstrations, networks and trials."""
