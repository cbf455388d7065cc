import unittest

import textkit


class Tests(unittest.TestCase):
    def test_slug(self) -> None:
        self.assertEqual(textkit.slug("Red Fox"), "red-fox")

    def test_shorten(self) -> None:
        self.assertEqual(textkit.shorten("fox", 3), "fox")

    def test_initials(self) -> None:
        self.assertEqual(textkit.initials("red fox"), "RF")
