"""From the methods' findings to one heatmap, one score and a verdict."""
