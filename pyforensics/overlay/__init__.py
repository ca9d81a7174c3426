"""The overlay check: a second look at each area that the fusion suspects, for captions, logos and privacy blur."""
