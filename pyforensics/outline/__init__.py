"""The outline check: a look at the pixels along a candidate that the fusion leaves in doubt."""
