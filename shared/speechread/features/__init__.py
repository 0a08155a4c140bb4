"""Front ends: from samples and mouth crops to feature frames at 100 Hz."""
