"""Why a board that has not crashed is silent, stuck or wrong."""
