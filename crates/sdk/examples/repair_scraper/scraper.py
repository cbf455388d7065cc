"""Prints each product of a shop's page as `name,price`. Usage: scraper.py URL"""

import sys
from html.parser import HTMLParser
from urllib.request import urlopen

NAME_CLASS = "product-name"
PRICE_CLASS = "product-price"


class Products(HTMLParser):
    classes: tuple[str, ...] = ()
    name = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, "str | None"]]) -> None:
        self.classes = tuple((dict(attrs).get("class") or "").split())

    def handle_endtag(self, tag: str) -> None:
        self.classes = ()

    def handle_data(self, data: str) -> None:
        if NAME_CLASS in self.classes:
            self.name = data.strip()
        elif PRICE_CLASS in self.classes:
            print(f"{self.name},{data.strip()}")


with urlopen(sys.argv[1]) as page:
    Products().feed(page.read().decode())
