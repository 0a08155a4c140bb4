"""Reading sound and pictures from containers, on one clock."""
