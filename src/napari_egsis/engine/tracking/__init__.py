"""Objects through time: outlined ones are followed, and found ones are linked."""
